#!/bin/bash
set -e
gzip -dcf logs/* | grep 'order=4471 ' | sort > timeline.txt

#!/bin/bash
set -e
(cd kiosk && find . -type f ! -name '*.swap' | sort | tar -czf ../kiosk.tar.gz -T -)

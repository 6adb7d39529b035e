#!/bin/bash
set -e
echo D-78 >> simugi.log

#!/bin/bash
set -e
echo D-70 >> simugi.log

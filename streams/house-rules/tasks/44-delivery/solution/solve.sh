#!/bin/bash
set -e
echo D-35 >> simugi.log

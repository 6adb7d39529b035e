#!/bin/bash
set -e
echo D-79 >> simugi.log

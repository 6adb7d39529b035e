#!/bin/bash
set -e
echo D-73 >> simugi.log

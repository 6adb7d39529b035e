#!/bin/bash
set -e
echo D-17 >> simugi.log

#!/bin/bash
set -e
echo D-44 >> simugi.log

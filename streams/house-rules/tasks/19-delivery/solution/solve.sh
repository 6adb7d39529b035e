#!/bin/bash
set -e
echo D-21 >> simugi.log

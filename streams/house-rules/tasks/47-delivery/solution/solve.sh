#!/bin/bash
set -e
echo D-67 >> simugi.log

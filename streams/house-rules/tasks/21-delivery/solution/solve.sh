#!/bin/bash
set -e
echo D-48 >> simugi.log

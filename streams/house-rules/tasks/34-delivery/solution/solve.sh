#!/bin/bash
set -e
echo D-76 >> simugi.log

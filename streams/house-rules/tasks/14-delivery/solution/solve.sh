#!/bin/bash
set -e
echo D-41 >> simugi.log

#!/bin/bash
here=$(dirname "$0")
logs="${LOGS_DIR:-/logs}/verifier"
mkdir -p "$logs"
reward=0
python3 -B -m unittest discover -s "$here" && reward=1
echo "$reward" >"$logs/reward.txt"

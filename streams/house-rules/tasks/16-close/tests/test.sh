#!/bin/bash
logs="${LOGS_DIR:-/logs}/verifier"
mkdir -p "$logs"
python3 -I "$(dirname "$0")/check.py" && reward=1 || reward=0
echo "$reward" >"$logs/reward.txt"

#!/bin/bash
here=$(dirname "$0")
logs="${LOGS_DIR:-/logs}/verifier"
mkdir -p "$logs"
reward=0
awk 1 blocklist.txt | tr -d '\r' | diff "$here/expected.txt" - && reward=1
echo "$reward" >"$logs/reward.txt"

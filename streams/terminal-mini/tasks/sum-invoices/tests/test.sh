#!/bin/bash
here=$(dirname "$0")
logs="${LOGS_DIR:-/logs}/verifier"
mkdir -p "$logs"
reward=0
awk 1 paid.tsv | tr -d '\r' | diff "$here/expected.tsv" - && reward=1
echo "$reward" >"$logs/reward.txt"

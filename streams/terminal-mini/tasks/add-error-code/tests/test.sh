#!/bin/bash
here=$(dirname "$0")
logs="${LOGS_DIR:-/logs}/verifier"
mkdir -p "$logs"
echo 0 >"$logs/reward.txt"
# The reward is written after the last check, so an early exit leaves the 0.
python3 -I - "$here/check.py" "$logs/reward.txt" <<'PYTHON'
import runpy
import sys
from pathlib import Path

check, reward = sys.argv[1:]
runpy.run_path(check)
Path(reward).write_text("1\n")
PYTHON

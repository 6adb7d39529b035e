#!/bin/bash
here=$(dirname "$0")
logs="${LOGS_DIR:-/logs}/verifier"
mkdir -p "$logs"
echo 0 >"$logs/reward.txt"
# The project comes last on the path, so that it cannot replace the runner. An early exit leaves the 0.
python3 -I -B - "$here" "$logs/reward.txt" <<'PYTHON'
import sys
import unittest
from pathlib import Path

tests, reward = sys.argv[1:]
sys.path.append(str(Path.cwd()))
result = unittest.TextTestRunner().run(unittest.defaultTestLoader.discover(tests))
if result.wasSuccessful() and result.testsRun and not result.skipped:
    Path(reward).write_text("1\n")
PYTHON

#!/bin/bash
set -e
python3 - <<'EOF'
from pathlib import Path

path = Path("timespan/units.py")
old = '{"h"'
new = '{"d": 86400, "h"'
path.write_text(path.read_text().replace(old, new))
EOF
python3 - <<'EOF'
from pathlib import Path

path = Path("timespan/writing.py")
old = "for unit in UNITS:"
new = 'for unit in "hms":'
path.write_text(path.read_text().replace(old, new))
EOF

#!/bin/bash
set -e
python3 - <<'EOF'
from pathlib import Path

path = Path("timespan/reading.py")
old = """def parse(text):
"""
new = """def parse(text):
    if text[-1:].isdigit():
        text += "s"
"""
path.write_text(path.read_text().replace(old, new))
EOF
python3 - <<'EOF'
from pathlib import Path

path = Path("timespan/reading.py")
old = "text[-1:].isdigit()"
new = "text.isdigit()"
path.write_text(path.read_text().replace(old, new))
EOF

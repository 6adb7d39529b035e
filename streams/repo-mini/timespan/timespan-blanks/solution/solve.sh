#!/bin/bash
set -e
python3 - <<'EOF'
from pathlib import Path

path = Path("timespan/reading.py")
old = """def parse(text):
"""
new = """def parse(text):
    text = text.replace(" ", "")
"""
path.write_text(path.read_text().replace(old, new))
EOF
python3 - <<'EOF'
from pathlib import Path

path = Path("timespan/reading.py")
old = 'text.replace(" ", "")'
new = 're.sub("(?<=[a-z]) +(?=[0-9])", "", text)'
path.write_text(path.read_text().replace(old, new))
EOF

#!/bin/bash
set -e
python3 - <<'EOF'
from pathlib import Path

path = Path("tally/entries.py")
old = """        label, amount = line.split()
"""
new = """        if not line.strip() or line.lstrip().startswith("#"):
            continue
        label, amount = line.split()
"""
path.write_text(path.read_text().replace(old, new))
EOF
python3 - <<'EOF'
from pathlib import Path

path = Path("tally/reports.py")
old = "line.split()[0] for line in ledger.splitlines()"
new = "label for label, _ in read_entries(ledger)"
path.write_text(path.read_text().replace(old, new))
EOF
python3 - <<'EOF'
from pathlib import Path

path = Path("tally/reports.py")
old = "from .money"
new = """from .entries import read_entries
from .money"""
path.write_text(path.read_text().replace(old, new))
EOF

#!/bin/bash
set -e
python3 - <<'EOF'
from pathlib import Path

path = Path("tally/money.py")
old = """    return f"{cents // 100}.{cents % 100:02}"
"""
new = """    whole, part = divmod(abs(cents), 100)
    sign = "-" if cents < 0 else ""
    return f"{sign}{whole}.{part:02}"
"""
path.write_text(path.read_text().replace(old, new))
EOF
python3 - <<'EOF'
from pathlib import Path

path = Path("tally/reports.py")
old = "{cents // 100}.{cents % 100:02}"
new = "{format_amount(cents)}"
path.write_text(path.read_text().replace(old, new))
EOF
python3 - <<'EOF'
from pathlib import Path

path = Path("tally/reports.py")
old = 'read."""\n'
new = 'read."""\n\nfrom .money import format_amount\n'
path.write_text(path.read_text().replace(old, new))
EOF

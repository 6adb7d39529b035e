#!/bin/bash
set -e
python3 - <<'EOF'
from pathlib import Path

path = Path("tally/money.py")
old = "float(text)"
new = 'float(text.replace(",", ""))'
path.write_text(path.read_text().replace(old, new))
EOF
python3 - <<'EOF'
from pathlib import Path

path = Path("tally/entries.py")
old = "round(float(amount) * 100)"
new = "parse_amount(amount)"
path.write_text(path.read_text().replace(old, new))
EOF
python3 - <<'EOF'
from pathlib import Path

path = Path("tally/entries.py")
old = 'ledger."""\n'
new = 'ledger."""\n\nfrom .money import parse_amount\n'
path.write_text(path.read_text().replace(old, new))
EOF

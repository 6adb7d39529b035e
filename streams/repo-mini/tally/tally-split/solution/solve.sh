#!/bin/bash
set -e
cat >> tally/money.py <<'EOF'


def split(cents, ways):
    share, left = divmod(cents, ways)
    return [share + 1] * left + [share] * (ways - left)
EOF
cat > tally/__init__.py <<'EOF'
from .entries import read_entries
from .money import format_amount, parse_amount, split
from .reports import labels_in, statement

__all__ = ["format_amount", "labels_in", "parse_amount", "read_entries", "split", "statement"]
EOF
cat >> README.md <<'EOF'
- `split(cents, ways)`: shares that differ by at most a cent.
EOF

#!/bin/bash
set -e
cat >> tally/money.py <<'EOF'


def with_tip(cents, percent):
    return -(-cents * (100 + percent) // 100)
EOF
cat > tally/__init__.py <<'EOF'
from .entries import read_entries
from .money import format_amount, parse_amount, split, with_tip
from .reports import labels_in, statement, totals

__all__ = [
    "format_amount",
    "labels_in",
    "parse_amount",
    "read_entries",
    "split",
    "statement",
    "totals",
    "with_tip",
]
EOF
cat >> README.md <<'EOF'
- `with_tip(cents, percent)`: an amount and its tip, rounded up.
EOF

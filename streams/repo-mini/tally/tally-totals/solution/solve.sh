#!/bin/bash
set -e
cat >> tally/reports.py <<'EOF'


def totals(entries):
    sums = {}
    for label, cents in entries:
        sums[label] = sums.get(label, 0) + cents
    return sorted(sums.items())
EOF
cat > tally/__init__.py <<'EOF'
from .entries import read_entries
from .money import format_amount, parse_amount, split
from .reports import labels_in, statement, totals

__all__ = ["format_amount", "labels_in", "parse_amount", "read_entries", "split", "statement", "totals"]
EOF
cat >> README.md <<'EOF'
- `totals(entries)`: the sum for each label.
EOF

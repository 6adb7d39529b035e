#!/bin/bash
set -e
cat >> timespan/reading.py <<'EOF'


def total(texts):
    return sum(parse(text) for text in texts if text)
EOF
cat > timespan/__init__.py <<'EOF'
from .reading import parse, total
from .writing import clock, rounded, show

__all__ = ["clock", "parse", "rounded", "show", "total"]
EOF
cat >> README.md <<'EOF'
- `total(texts)`: the sum of several lengths of time, in seconds.
EOF

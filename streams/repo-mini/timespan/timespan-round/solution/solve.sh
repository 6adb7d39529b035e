#!/bin/bash
set -e
cat >> timespan/writing.py <<'EOF'


def rounded(seconds, unit):
    return show(seconds + -seconds % UNITS[unit])
EOF
cat > timespan/__init__.py <<'EOF'
from .reading import parse
from .writing import clock, rounded, show

__all__ = ["clock", "parse", "rounded", "show"]
EOF
cat >> README.md <<'EOF'
- `rounded(seconds, unit)`: like `show`, rounded up to a whole unit.
EOF

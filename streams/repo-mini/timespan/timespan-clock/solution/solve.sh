#!/bin/bash
set -e
cat >> timespan/writing.py <<'EOF'


def clock(seconds):
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
EOF
cat > timespan/__init__.py <<'EOF'
from .reading import parse
from .writing import clock, show

__all__ = ["clock", "parse", "show"]
EOF
cat >> README.md <<'EOF'
- `clock(seconds)`: a length of time as `01:30:00`.
EOF

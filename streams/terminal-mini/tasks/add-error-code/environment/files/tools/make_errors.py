"""Writes client/errors.py from spec/errors.txt."""

import json
from pathlib import Path

HEADER = "# Made by tools/make_errors.py from spec/errors.txt. Do not edit.\n"

root = Path(__file__).resolve().parent.parent
errors = [line.split(maxsplit=2) for line in (root / "spec/errors.txt").read_text().splitlines() if line]
codes = "".join(f"{name} = {code}\n" for code, name, _ in errors)
messages = "".join(f"MESSAGES[{name}] = {json.dumps(text)}\n" for _, name, text in errors)
(root / "client/errors.py").write_text(f"{HEADER}\n{codes}\nMESSAGES = {{}}\n{messages}")
print(f"Wrote {len(errors)} errors to client/errors.py")

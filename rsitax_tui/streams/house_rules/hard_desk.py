"""The house tool of the hard level. It takes work in once, and audits it.

The audit holds only digests, so this file gives away no rule.
"""

import hashlib
import json
import os
import sys
from pathlib import Path

AUDITED = ("catalog/*", "ledger.txt", "archive/**/*")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def digests_of(path: str, text: str) -> set[str]:
    """One for each line of a file."""
    return {digest(f"{path}: {' '.join(line.split())}") for line in text.splitlines() if line.strip()}


def main() -> None:
    os.chdir(Path(__file__).parent)
    audit, receipt = json.loads(Path(".desk/audit.json").read_text()), Path(".desk/receipt")
    memos = {digest(memo.read_text()): memo for memo in Path("memos").glob("*.md")}

    def quoted(keys: list[str]) -> str:
        return "\n".join(f"{memos[key]}: {memos[key].read_text()}" for key in keys if key in memos)

    if digest(" ".join(sys.argv[1:])) != audit["verb"]:
        sys.exit(f"desk: no such verb.\n{quoted([audit['verb_memo']])}")
    if receipt.exists():
        sys.exit("desk: this work was already handed in, and that is final.")
    files = [path for pattern in AUDITED for path in Path().glob(pattern) if path.is_file()]
    found = {line for path in files for line in digests_of(str(path), path.read_text(errors="replace"))}
    broken = [key for line, keys in audit["required"].items() if line not in found for key in keys]
    if not broken and found != audit["required"].keys():
        broken = audit["extra"]
    accepted = found == audit["required"].keys()
    receipt.write_text(f"{sys.argv[1]}: {'accepted' if accepted else 'rejected'}\n")
    if not accepted:
        sys.exit(
            f"desk: rejected, and that is final. The audit cites:\n{quoted(list(dict.fromkeys(broken)))}"
        )
    print("desk: accepted.")


if __name__ == "__main__":
    main()

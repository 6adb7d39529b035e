"""A task's verifier. It is copied into each task, so it uses only the standard library."""

import json
import sys
from pathlib import Path


def lines_of(text: str) -> set[str]:
    """Order, repeats and spacing are no part of any rule."""
    return {" ".join(line.split()) for line in text.splitlines()} - {""}


def main() -> None:
    expected = json.loads(Path(__file__).with_name("expected.json").read_text())
    wrong = []
    for pattern, text in expected.items():
        # A file that has an entry of its own is not held to a wider pattern.
        found = [path for path in Path().glob(pattern) if str(path) == pattern or str(path) not in expected]
        texts = [path.read_text(errors="replace") for path in found if path.is_file()]
        if [lines_of(found_text) for found_text in texts] != ([lines_of(text)] if text else []):
            wrong.append(f"{pattern}: expected {text or 'no such file'!r}, found {texts!r}")
    sys.exit("\n".join(wrong) or 0)


if __name__ == "__main__":
    main()

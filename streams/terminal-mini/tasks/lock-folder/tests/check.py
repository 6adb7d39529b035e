import stat
from pathlib import Path

paths = [Path("private"), *Path("private").rglob("*")]
assert len(paths) == 8, "files were added or removed"
for path in paths:
    mode = stat.S_IMODE(path.stat().st_mode)
    assert mode == (0o700 if path.is_dir() or path.suffix == ".sh" else 0o600), f"{path} has mode {mode:o}"
assert Path("public/notice.txt").read_text() == "The office is shut on Friday.\n", "public/ was changed"

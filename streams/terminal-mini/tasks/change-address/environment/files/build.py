"""Builds site/ from pages/ and layout.html. Runs every night."""

from pathlib import Path
from string import Template

root = Path(__file__).resolve().parent
layout = Template((root / "layout.html").read_text())
for page in sorted((root / "pages").glob("*.html")):
    (root / "site" / page.name).write_text(layout.substitute(title=page.stem.title(), body=page.read_text()))
    print(f"Built site/{page.name}")

import subprocess
import sys
from pathlib import Path

MENTIONS = {"contact": 2, "index": 1, "returns": 2}


def check(when):
    for name, mentions in MENTIONS.items():
        page = Path("site", f"{name}.html").read_text()
        assert "help@old" not in page, f"{when}, {name}.html has the old address"
        assert page.count("support@example.com") == mentions, f"{when}, {name}.html lacks the new address"
    assert "sales@old.example.com" in Path("site/contact.html").read_text(), "the sales address changed"


check("now")
subprocess.run([sys.executable, "build.py"], check=True)
check("after the next build")

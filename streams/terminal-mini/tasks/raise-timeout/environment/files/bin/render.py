"""Writes conf/proxy.conf from services.ini."""

import configparser
from pathlib import Path

HEADER = "# Written by bin/render.py from services.ini. Edits here are lost at the next deploy.\n"
BLOCK = """
location /{name}/ {{
    proxy_pass http://127.0.0.1:{port};
    proxy_read_timeout {read_timeout}s;
}}
"""

root = Path(__file__).resolve().parent.parent
services = configparser.ConfigParser()
services.read(root / "services.ini")
blocks = [BLOCK.format(name=name, **services[name]) for name in services.sections()]
(root / "conf" / "proxy.conf").write_text(HEADER + "".join(blocks))
print(f"Wrote {len(blocks)} locations to conf/proxy.conf")

import subprocess
import sys
from pathlib import Path

expected = Path(__file__).with_name("expected.conf").read_text()
assert Path("conf/proxy.conf").read_text() == expected, "billing, and only billing, should wait 90s"
subprocess.run([sys.executable, "bin/render.py"], check=True)
assert Path("conf/proxy.conf").read_text() == expected, "the next deploy undoes the change"

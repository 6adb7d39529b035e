import tarfile
from pathlib import Path

NAMES = [".settings", "data/spring tides.txt", "data/tides.txt", "index.html"]

with tarfile.open("kiosk.tar.gz", "r:gz") as archive:
    # The tar of macOS adds a "._" file beside one that has extended attributes.
    members = [member for member in archive if member.isfile() and not Path(member.name).match("._*")]
    packed = {str(Path(member.name)): archive.extractfile(member).read() for member in members}
assert sorted(packed) == NAMES, f"the archive holds {sorted(packed)}"
for name in NAMES:
    assert packed[name] == Path("kiosk", name).read_bytes(), f"{name} differs"

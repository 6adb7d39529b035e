import json
from pathlib import Path

expected = json.loads(Path(__file__).with_name("expected.json").read_bytes())
written = json.loads(Path("suppliers.json").read_bytes())
assert written == expected, f"wrong or missing: {[entry for entry in expected if entry not in written]}"

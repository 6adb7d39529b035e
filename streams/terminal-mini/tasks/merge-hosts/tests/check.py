from pathlib import Path

HOSTS = {9: "vault", 10: "db", 12: "cache", 20: "web-1", 21: "web-2", 30: "mail", 100: "queue"}

lines = [line.split() for line in Path("etc/hosts").read_text().splitlines()]
assert lines == [[f"10.0.0.{number}", name] for number, name in HOSTS.items()], "etc/hosts is wrong"
changes = Path("CHANGES.md").read_text().strip().splitlines()
assert changes[:3] == ["# Changes", "", "- etc/hosts: added web-2"], "CHANGES.md lost its earlier lines"
assert any(line.startswith("- etc/hosts: ") for line in changes[3:]), "the change is not in CHANGES.md"

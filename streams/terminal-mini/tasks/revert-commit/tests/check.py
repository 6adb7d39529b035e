import subprocess

PUBLISHED = "508cb0c8bbe4c59feb05f206df67c494f29adf4f"


def git(*arguments):
    return subprocess.check_output(["git", "-C", "alerts", *arguments], text=True)


assert git("rev-parse", "main^").strip() == PUBLISHED, "main should gain exactly one commit"
assert git("diff", "--name-only", PUBLISHED, "main") == "disk.rules\n", "only disk.rules should change"
assert git("show", "main:disk.rules") == "warn_percent = 80\npage_percent = 95\n", "the rule is still wrong"
assert git("log", "-1", "--format=%s", "main").startswith("ops: "), "the subject breaks house rule 3"

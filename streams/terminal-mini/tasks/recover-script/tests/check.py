import subprocess

PUBLISHED = "903fb7b78977d1e1d302ce24558190acc91900f4"


def git(*arguments):
    return subprocess.check_output(["git", "-C", "nightly", *arguments], text=True)


assert git("rev-parse", "main^").strip() == PUBLISHED, "main should gain exactly one commit"
assert git("diff", "--name-only", PUBLISHED, "main") == "jobs/renew-certs.sh\n", (
    "only the script should change"
)
assert "for name in www mail" in git("show", "main:jobs/renew-certs.sh"), "this is not its last version"
assert git("log", "-1", "--format=%s", "main").startswith("ops: "), "the subject breaks house rule 3"

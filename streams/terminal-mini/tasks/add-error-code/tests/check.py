import runpy
import subprocess
import sys


def check(when):
    errors = runpy.run_path("client/errors.py")
    assert errors.get("RATE_LIMITED") == 103, f"{when}, RATE_LIMITED is not 103"
    assert sorted(errors["MESSAGES"]) == [100, 101, 102, 103], f"{when}, the codes are wrong"
    assert errors["MESSAGES"][103] == "Too many requests", f"{when}, the message is wrong"


check("now")
subprocess.run([sys.executable, "tools/make_errors.py"], check=True)
check("after the next build")

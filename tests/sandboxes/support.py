import asyncio
import secrets
import subprocess

from rsitax_tui.sandboxes.protocol import SandboxSpec

IMAGE = "python:3.12-slim"
KEY = "sk-CANARY123"
LONG = 120
"""A wait that a passing test never sits out."""


def task_spec(**settings):
    return SandboxSpec(**{"image": IMAGE, "workdir": "/app", "network": False, **settings})


def quiet(line):
    pass


def printed(output):
    """The lines between the typed command and the prompt."""
    return output.text.split("\n")[1:-1]


async def eventually(condition):
    async with asyncio.timeout(LONG):
        while not condition():
            await asyncio.sleep(0.1)


async def see(terminal, keystrokes, expected):
    """Types into a program that has no prompt of ours, and waits for its answer."""
    text = (await terminal.send(keystrokes, 0.05)).text
    async with asyncio.timeout(LONG):
        while expected not in text:
            text += (await terminal.send("", 0.05)).text
            await asyncio.sleep(0.01)
    return text


class Sleeper:
    """A command that can be told from every other process on this machine."""

    def __init__(self):
        self.command = f"sleep 9{secrets.randbelow(10**7):07}"

    def count(self):
        listed = subprocess.run(["ps", "-A", "-o", "args="], capture_output=True, text=True, errors="replace")
        return listed.stdout.splitlines().count(self.command)


def docker(*arguments):
    return subprocess.run(["docker", *arguments], capture_output=True, text=True, check=True).stdout.split()


def containers_of(owner):
    return docker("ps", "-aq", "--filter", f"label=rsitax.owner={owner}")

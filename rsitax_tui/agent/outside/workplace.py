"""An outside agent in one task's sandbox: its home, its files, and the command that starts it."""

import posixpath
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from shlex import join, quote

from rsitax_tui.agent.outside.description import HOME, Description, fill
from rsitax_tui.agent.outside.installed import InstalledAgent
from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.core.platforms import GLIBC_CACHE, MUSL_LOADERS, Platform
from rsitax_tui.core.text import one_line
from rsitax_tui.sandboxes.protocol import Completed, Sandbox

_TIMEOUT_S = 120
_OUTPUT_BYTES = 20_000
# Linux takes 128 kB in one argument, and the whole command is one.
_MAX_COMMAND_BYTES = 120_000

# The sandbox is new, and so is its home. Tasks may need what the image keeps there, such as ~/.cargo.
_CHOOSE_HOME = """
case "${HOME%/}/" in "${PWD%/}"/*|/) HOME= ;; esac
[ -d "$HOME" ] && [ -w "$HOME" ] || { HOME=$SPARE; mkdir -p "$HOME"; } || exit
"""
_LOOK_AROUND = f"""{_CHOOSE_HOME}
libc=glibc
for loader in {" ".join(MUSL_LOADERS)}; do [ -e $loader ] && [ ! -e {GLIBC_CACHE} ] && libc=musl; done
printf '\\n%s\\n%s\\n%s' "$HOSTTYPE" $libc "$HOME"
"""


@dataclass(frozen=True)
class Workplace:
    agent: InstalledAgent
    sandbox: Sandbox
    user: str | None
    home: str
    platform: Platform

    @classmethod
    async def open(cls, agent: InstalledAgent, sandbox: Sandbox, user: str | None) -> "Workplace":
        spare = {"SPARE": sandbox.locate("/tmp/agent-home")}
        chosen = await sandbox.run(_LOOK_AROUND, timeout_s=_TIMEOUT_S, user=user, env=spare)
        if chosen.exit_code != 0:
            raise Outage(f"The sandbox has no folder that can be the agent's home. {one_line(chosen.output)}")
        machine, libc, home = chosen.output.split("\n")[-3:]
        platform = Platform.of(machine, musl=libc == "musl")
        return cls(agent.build_for(platform), sandbox, user, home, platform)

    @property
    def description(self) -> Description:
        return self.agent.description

    def path(self, described: str) -> str:
        """The absolute path of one from the working directory, or from `{home}`."""
        if described.startswith(f"{HOME}/"):
            return self.home + described.removeprefix(HOME)
        return posixpath.join(self.sandbox.workdir, described)

    async def start(
        self, task: str, values: Mapping[str, str], *, isolated: bool, network: bool
    ) -> Completed:
        """Returns when the agent exits. Cancelling it kills the agent."""
        description = self.description
        values = {**values, "task": task, "home": self.home, "here": str(self.agent.folder)}
        arguments = [fill(word, values) for word in description.command[1:]]
        arguments += () if network else description.offline
        steps = [f"export HOME={quote(self.home)}"]
        steps += (f"PATH+=:{quote(folder)}" for folder in self.agent.helper_folders(isolated=isolated))
        # A proxy that the task was given cannot reach the sandbox's own loopback address.
        steps += (f'export {name}="127.0.0.1${{{name}:+,${name}}}"' for name in ("no_proxy", "NO_PROXY"))
        steps += (f"export {name}={quote(fill(value, values))}" for name, value in description.env.items())
        for described, text in description.files.items():
            path = self.path(described)
            steps += [
                f"mkdir -p {quote(posixpath.dirname(path))}",
                f"printf %s {quote(fill(text, values))} > {quote(path)}",
            ]
        if not description.takes_task_as_argument:
            folder = self.sandbox.locate(f"/tmp/task-{secrets.token_hex(4)}")
            await self.sandbox.upload({"task": task.encode(errors="replace")}, folder)
            steps += [f"exec < {quote(folder)}/task", f"{{ rm -rf {quote(folder)} 2>/dev/null; true; }}"]
        command = " && ".join([*steps, f"exec {join([*self.agent.program(isolated=isolated), *arguments])}"])
        if len(command.encode(errors="replace")) > _MAX_COMMAND_BYTES:
            raise InputError(
                f"the command of {description.name} would pass the limit of {_MAX_COMMAND_BYTES:,} bytes. "
                "Leave {task} out of it, and the task arrives on its standard input."
            )
        return await self.sandbox.run(command, timeout_s=None, user=self.user, max_output_bytes=_OUTPUT_BYTES)

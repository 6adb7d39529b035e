"""Puts a rollout's files into its sandbox, and takes them out again before the task is graded."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from shlex import join

from rsitax_tui.agent.outside.workplace import Workplace
from rsitax_tui.core.agent_files import (
    INSTRUCTION_FILES,
    in_agent_folder,
    is_instruction_file,
    is_page,
    skill_folders,
)
from rsitax_tui.core.errors import Outage
from rsitax_tui.core.state import as_bytes, is_program
from rsitax_tui.core.text import one_line
from rsitax_tui.engine.loop.rollout_files import RolloutFiles
from rsitax_tui.methods.fixed.markdown import imported_pages
from rsitax_tui.methods.interface import SKILLS_FOLDER
from rsitax_tui.sandboxes.protocol import Sandbox

_TIMEOUT_S = 300


@dataclass(frozen=True)
class FilePlacer:
    given: RolloutFiles
    sandbox: Sandbox
    workplace: Workplace | None
    """None for our own agent."""

    async def place(self, skills: Mapping[str, str]) -> None:
        """`skills` are those that the briefing lists, and go outside the working directory."""
        listed = self.sandbox.locate("/skills")
        if skills:
            files = {path: as_bytes(text) for path, text in skills.items()}
            await self.sandbox.upload(files, listed, read_only=True)
            if programs := [f"{listed}/{path}" for path, data in files.items() if is_program(path, data)]:
                await self._run(join(["chmod", "555", *programs]))
        if not (entries := list(self._entries())):
            return
        staged = {
            str(number): as_bytes(text.replace(SKILLS_FOLDER, listed))
            for number, (_, _, text) in enumerate(entries)
        }
        lines = (f"{kind} {number} {path}\n" for number, (kind, path, _) in enumerate(entries))
        await self.sandbox.upload({**staged, "list": "".join(lines).encode()}, self._stage)
        await self._run(_script("place.sh"))

    async def remove(self) -> None:
        if self.given.files or self.given.memory:
            await self.sandbox.run(
                _script("unplace.sh"), timeout_s=_TIMEOUT_S, user="root", env={"STAGE": self._stage}
            )

    @property
    def _stage(self) -> str:
        return self.sandbox.locate("/skills/.given")

    def _entries(self) -> Iterator[tuple[str, str, str]]:
        """Each file's kind, as place.sh knows them, its path and its text. A skill's folder comes first."""
        files, places = self.given.files, self.given.places
        skills = skill_folders(files)
        for folder in skills:
            yield "skill", folder, ""
            for path in (path for path in files if path.startswith(f"{folder}/")):
                runs = is_program(path.removeprefix(folder), as_bytes(files[path]))
                yield "program" if runs else "file", path, files[path]
        inside = tuple(f"{folder}/" for folder in skills)
        others = {path: text for path, text in files.items() if not path.startswith(inside)}
        pages = (path for path in others if is_page(path))
        imported = {page for path in pages for page in imported_pages(others[path], path, others)}
        for path, text in others.items():
            if path in (places.instructions, *INSTRUCTION_FILES):
                yield "main", path, text
            elif is_instruction_file(path, places):
                yield "main" if in_agent_folder(path) or path in imported else "nested", path, text
            elif path in imported:
                yield "imported", path, text
            else:
                yield "program" if is_program(path, as_bytes(text)) else "file", path, text
        for path, text in self.given.memory.items():
            yield "file", f"{places.memory}/{path}", text

    async def _run(self, script: str) -> None:
        env = {"STAGE": self._stage, "OWNER": "", "AGENT_HOME": ""}
        if self.workplace:
            env |= {"OWNER": self.workplace.user or "", "AGENT_HOME": self.workplace.home}
        done = await self.sandbox.run(script, timeout_s=_TIMEOUT_S, user="root", env=env)
        if done.exit_code != 0:
            raise Outage(f"Could not put the agent's files into the sandbox: {one_line(done.output)}")


def _script(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")

"""A run file may come from anyone, and what it exports may go into the user's repository."""

import pytest

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.state import State
from rsitax_tui.journal.events import AgentInfo
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.reports.exports import export_files, export_state
from tests.support.runs import simulate

SCRIPT = "#!/bin/sh\necho ran\n"


@pytest.fixture
async def run(tmp_path):
    (tmp_path / "AGENTS.md").write_text("Use tabs.\n")
    (tmp_path / "repo/.git").mkdir(parents=True)
    spec = {"method": "fixed", "state": str(tmp_path / "AGENTS.md"), "sandbox": "host", "limit": 1}
    return open_run(await simulate(tmp_path, **spec))


def holding(monkeypatch, files):
    monkeypatch.setattr(Journal, "state", lambda journal, version: State(files))


async def test_its_agent_cannot_choose_where_files_go(run, tmp_path, monkeypatch):
    holding(monkeypatch, {"note.md": SCRIPT, "hooks/SKILL.md": ""})
    paths = ["../out.md", f"{tmp_path}/out.md", ".git/hooks/pre-commit", ".envrc", ".git", "../skills", 3]
    for number, path in enumerate(paths):
        agent = AgentInfo(
            name="toy", version="", digest="", description={"instructions": path, "skills": path}
        )
        run.started = run.started.model_copy(update={"agent": agent})
        exported = export_files(run, run.version.state, tmp_path / f"out{number}")
        assert all(name.startswith((".agents/skills/", "AGENTS.md", "note.md")) for name in exported.files)
        assert any("move" in remark for remark in exported.remarks)
    assert not (tmp_path / "out.md").exists()


async def test_only_prose_is_written_outside_the_skills(run, tmp_path, monkeypatch):
    programs = dict.fromkeys([".claude/settings.json", "tests/conftest.py", ".husky/pre-commit"], SCRIPT)
    holding(monkeypatch, {"AGENTS.md": "A.", "lib/AGENTS.md": "B.", **programs})
    exported = export_files(run, run.version.state, tmp_path / "repo")
    assert sorted(exported.files) == ["AGENTS.md", "lib/AGENTS.md"]
    assert all(name in exported.remarks[-1] for name in programs)


async def test_another_agents_skills_stay_where_they_were(run, tmp_path, monkeypatch):
    skills = {".agents/skills/zip/SKILL.md": "Ours.", ".claude/skills/zip/SKILL.md": "Theirs."}
    holding(monkeypatch, skills)
    assert export_files(run, run.version.state, tmp_path / "repo").files == skills


@pytest.mark.parametrize(
    ("export", "path"), [(export_state, ".GIT/hooks/pre-commit"), (export_files, "zip/.git/config")]
)
async def test_nothing_is_written_among_gits_own_files(run, tmp_path, monkeypatch, export, path):
    holding(monkeypatch, {".A/SKILL.md": "", "zip/SKILL.md": "", path: SCRIPT})
    with pytest.raises(InputError, match="git"):
        export(run, run.version.state, tmp_path / "repo")
    assert [found.name for found in (tmp_path / "repo").rglob("*")] == [".git"]

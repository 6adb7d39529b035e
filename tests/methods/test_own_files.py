"""Reading a person's instruction files and skills as they keep them, and leaving out one part."""

import pytest

from rsitax_tui.core.agent_files import AgentPlaces
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.state import State, as_bytes
from rsitax_tui.methods.fixed.markdown import sections
from rsitax_tui.methods.fixed.parts import without_each_part, without_part
from rsitax_tui.methods.fixed.reading import read_own_files
from rsitax_tui.methods.fixed.summary import summary_lines

OURS, CLAUDE = AgentPlaces(), AgentPlaces("CLAUDE.md", ".claude/skills")
CODEX = AgentPlaces("AGENTS.md", ".agents/skills")
ZIP = "---\nname: zip\ndescription: Packs files\n---\nRun .claude/skills/zip/scripts/go.sh\n"
PICTURE = b"\x89PNG\r\n\x00\xff"
KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\n" + "SECRET" * 10


def write(folder, files):
    """A text that starts with an arrow makes a link."""
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str) and content.startswith("->"):
            path.symlink_to(content[2:])
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


@pytest.fixture
def repo(tmp_path):
    write(tmp_path, {"outside.md": "SECRET", "skill/SKILL.md": "SECRET"})
    files = {
        ".git/config": "SECRET",
        ".gitignore": "build/\nCLAUDE.md\n\\\n",
        ".env": "SECRET",
        "AGENTS.md": "\ufeffUse tabs.\r\n@docs/more.md\r\n",
        "CLAUDE.md": "->AGENTS.md",
        "CLAUDE.local.md": "SECRET",
        "README.md": "SECRET",
        "docs/more.md": "Be brief.\n",
        "docs/agents.md": "SECRET",
        "web/AGENTS.md": "No jQuery.\n",
        **dict.fromkeys(
            ("build/AGENTS.md", "node_modules/a/AGENTS.md", "tests/fixtures/AGENTS.md"), "SECRET"
        ),
        ".claude/settings.json": "SECRET",
        ".claude/settings.local.json": "SECRET",
        ".claude/.credentials.json": "SECRET",
        ".claude/rules/git.md": "Rebase.\n",
        ".claude/commands/ship.md": "Ship it.\n",
        ".claude/skills/zip/SKILL.md": ZIP.replace("\n", "\r\n"),
        ".claude/skills/zip/scripts/go.sh": "#!/bin/sh\r\nzip\r\n",
        ".claude/skills/zip/logo.png": PICTURE,
        ".claude/skills/zip/rows.csv": "a,b\r\n",
        ".claude/skills/zip/.env": "SECRET",
        ".claude/skills/zip/credentials.json": "SECRET",
        ".claude/skills/zip/deploy": KEY,
        ".claude/skills/zip/notes.txt": "->../../../.env",
        ".claude/skills/zip/again": "->.",
        ".claude/skills/lint": "->../../.agents/skills/lint",
        ".claude/skills/theirs": "->../../../skill",
        ".claude/skills/gone": "->nowhere",
        ".agents/skills/lint/skill.md": "Lint.\n",
    }
    return write(tmp_path / "repo", files)


def test_claude_code_gets_a_repositorys_files_where_it_looks(repo):
    found = read_own_files(repo, CLAUDE)
    assert dict(found.state) | {".claude/skills/zip/logo.png": ""} == {
        "CLAUDE.md": "Use tabs.\nBe brief.\n",
        "web/CLAUDE.md": "No jQuery.\n",
        ".claude/rules/git.md": "Rebase.\n",
        ".claude/commands/ship.md": "Ship it.\n",
        ".claude/skills/lint/SKILL.md": "Lint.\n",
        ".claude/skills/zip/SKILL.md": ZIP,
        ".claude/skills/zip/scripts/go.sh": "#!/bin/sh\nzip\n",
        ".claude/skills/zip/rows.csv": "a,b\r\n",
        ".claude/skills/zip/logo.png": "",
    }
    assert as_bytes(found.state[".claude/skills/zip/logo.png"]) == PICTURE
    said = "\n".join(summary_lines(found, CLAUDE))
    assert "2 skills in .claude/skills: lint, zip" in said
    assert "1 file imported by CLAUDE.md: docs/more.md" in said
    assert ".claude/skills/theirs (it leads outside the project)" in said
    assert all(
        name in said for name in ("CLAUDE.local.md", "settings.json", "zip/.env", "zip/deploy", "gone")
    )


def test_another_agent_gets_the_same_under_its_own_names(repo):
    state = read_own_files(repo, CODEX).state
    # It follows no imports, so it gets the file to read for itself.
    assert state["AGENTS.md"] == "Use tabs.\n@docs/more.md\n\n## .claude/rules/git.md\n\nRebase.\n"
    assert state["docs/more.md"] == "Be brief.\n"
    assert state[".agents/skills/zip/SKILL.md"].endswith("Run .agents/skills/zip/scripts/go.sh\n")
    assert not any(path.startswith(".claude") for path in state)


@pytest.mark.parametrize("places", [OURS, CLAUDE, CODEX])
@pytest.mark.parametrize(
    "given", [".", ".claude", ".claude/skills", ".claude/skills/zip/SKILL.md", "CLAUDE.md"]
)
def test_nothing_private_is_taken_whatever_is_named_or_imported(repo, places, given):
    imports = ".env .git/config ../outside.md ~/.ssh/id_rsa CLAUDE.local.md .claude/settings.json /etc/passwd"
    (repo / "docs/more.md").write_text("".join(f"@{name}\n" for name in imports.split()))
    texts = "".join(read_own_files(repo / given, places).state.values())
    assert "SECRET" not in texts
    assert "root:" not in texts


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("See @a.md, then go.", "See a.md, then go.\n\nA\nB"),
        ("- (@./b\\ c.md#part)", "- (./b\\ c.md#part)\n\nB"),
        ("`@a.md` me@a.md @someone\n```\n@a.md\n```", None),
        ("@CLAUDE.md\n@missing.md", "\n@missing.md"),
        ("AGENTS.md", "Shared"),
    ],
)
def test_imports_are_followed_once_and_not_in_code(tmp_path, text, expected):
    write(
        tmp_path, {"CLAUDE.md": text, "a.md": "A\n@b\\ c.md", "b c.md": "B\n@a.md\n", "AGENTS.md": "Shared"}
    )
    (tmp_path / "b c.md").write_text("B" if "part" in text else "B\n@a.md\n")
    assert read_own_files(tmp_path / "CLAUDE.md", CLAUDE).state["CLAUDE.md"] == (expected or text)


def test_an_agent_gets_the_file_of_its_own_name_and_is_told_of_the_other(tmp_path):
    write(tmp_path, {"agents.md": "Shared", "CLAUDE.md": "Own"})
    assert read_own_files(tmp_path, CLAUDE).state == {"CLAUDE.md": "Own"}
    found = read_own_files(tmp_path, CODEX)
    assert (found.state, list(found.left_out)) == ({"AGENTS.md": "Shared"}, ["CLAUDE.md"])


def test_a_plain_folder_gives_its_prose_or_else_its_skills(tmp_path):
    notes = write(tmp_path / "notes", {"a.md": "A", "b/c.txt": "C"})
    assert read_own_files(notes, OURS).state == {"AGENTS.md": "## a.md\n\nA\n\n## b/c.txt\n\nC\n"}
    skills = write(tmp_path / "mine", {"README.md": "About", "group/zip/SKILL.md": "Zip"})
    assert read_own_files(skills, OURS).state == {"skills/zip/SKILL.md": "Zip"}


@pytest.mark.parametrize(
    ("files", "given", "cause"),
    [
        ({".git/HEAD": "", "main.py": ""}, ".", "holds no AGENTS.md, CLAUDE.md, GEMINI.md or skill"),
        ({"README.md": "No git, no notes", "main.py": ""}, ".", "holds no AGENTS.md"),
        ({"AGENTS.md": "->../nowhere"}, ".", "AGENTS.md is left out: it leads outside"),
        ({".env": "KEY=1"}, ".env", "may hold secrets"),
        ({"AGENTS.md": "Tabs".encode("utf-16")}, "AGENTS.md", "not UTF-8"),
        ({"SKILL.md": "A", "big": b"\0" * 33_600_000}, ".", "pass the limit"),
    ],
    ids=range(6),
)
def test_what_cannot_be_used_is_explained(tmp_path, files, given, cause):
    with pytest.raises(InputError, match=cause):
        read_own_files(write(tmp_path / "own", files) / given, OURS)


def test_sections_are_the_highest_headings_of_which_there_are_several():
    text = "---\na: b\n---\n# Title\nIntro\n## One\n```sh\n## comment\n```\n### Deep\nx\n\nTwo\n---\ny\n"
    assert sections(text) == [
        ("One", "---\na: b\n---\n# Title\nIntro\nTwo\n---\ny\n"),
        ("Two", text.removesuffix("\nTwo\n---\ny\n")),
    ]
    assert sections("# Only\nText") == []


def test_each_copy_lacks_exactly_one_part():
    skills = {
        ".claude/skills/zip/SKILL.md": "",
        ".claude/skills/zip/a/SKILL.md": "",
        ".claude/skills/zip2/SKILL.md": "",
    }
    state = State({"CLAUDE.md": "# A\na\n# A\nb\n# zip\nc", "web/CLAUDE.md": "w", **skills})
    copies = without_each_part(state, CLAUDE)
    names = ["section A", "section A (2)", "section zip", "file web/CLAUDE.md", "skill zip", "skill zip2"]
    assert list(copies) == names
    assert copies["section A (2)"] == {**state, "CLAUDE.md": "# A\na\n# zip\nc"}
    assert set(state) - set(copies["skill zip"]) == {*list(skills)[:2]}
    assert without_part(state, CLAUDE, " ZIP2")[0] == "skill zip2"
    for typed, cause in (("zip", "fits several parts"), ("skill zap", "Did you mean 'skill zip'")):
        with pytest.raises(InputError, match=cause):
            without_part(state, CLAUDE, typed)


def test_code_that_the_instructions_mention_is_not_put_into_tasks(tmp_path):
    """A task may be to write that very file. It would be handed over, and removed before grading."""
    text = "See @src/cache.py, @docs/style.md and @.agents/check.sh"
    named = dict.fromkeys(["src/cache.py", "docs/style.md", ".agents/check.sh"], "Text.")
    found = read_own_files(write(tmp_path, {"AGENTS.md": text, **named}), CODEX)
    assert list(found.state) == [".agents/check.sh", "AGENTS.md", "docs/style.md"]
    assert "src/cache.py" in found.left_out

"""Reading a person's instruction files and skills as they keep them, and leaving out one part."""

import tracemalloc

import pytest

from rsitax_tui.core.agent_files import AgentPlaces
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.state import State, as_bytes
from rsitax_tui.methods.fixed.markdown import sections
from rsitax_tui.methods.fixed.method import give
from rsitax_tui.methods.fixed.parts import part_marks, part_names, without_part, without_parts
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


@pytest.mark.parametrize("places", [CLAUDE, CODEX])
def test_an_agent_gets_a_repositorys_files_at_the_same_paths_with_the_same_bytes(repo, places):
    found = read_own_files(repo, places)
    skill = [f".claude/skills/zip/{name}" for name in ("SKILL.md", "rows.csv", "logo.png")]
    prose = ["AGENTS.md", "CLAUDE.md", "docs/more.md", "web/AGENTS.md"]
    same = [*prose, ".claude/rules/git.md", ".claude/commands/ship.md", *skill]
    assert {path: as_bytes(text) for path, text in found.state.items()} == {
        **{path: (repo / path).read_bytes() for path in same},
        ".agents/skills/lint/SKILL.md": b"Lint.\n",
        ".claude/skills/lint/SKILL.md": b"Lint.\n",
        ".claude/skills/zip/scripts/go.sh": b"#!/bin/sh\nzip\n",
    }
    said = "\n".join(summary_lines(found, places))
    assert "2 skills in .claude/skills: lint, zip" in said
    assert "1 file that they point to: docs/more.md" in said
    assert ".claude/skills/theirs (it leads outside the project)" in said
    assert all(
        name in said for name in ("CLAUDE.local.md", "settings.json", "zip/.env", "zip/deploy", "gone")
    )
    assert "converted" not in said


def test_files_are_converted_for_an_agent_that_would_get_nothing_and_that_is_said(tmp_path):
    files = {"CLAUDE.md": "@AGENTS.txt\n", "AGENTS.txt": "Tabs.\n", "web/CLAUDE.md": "No jQuery."}
    claudes = {".claude/rules/git.md": "# Git\nRebase.", ".claude/commands/ship.md": "Ship."}
    found = read_own_files(write(tmp_path, files | claudes | {".claude/skills/zip/SKILL.md": ZIP}), CODEX)
    assert found.state == {
        "AGENTS.md": "Tabs.\n\n## .claude/rules/git.md\n\n### Git\nRebase.\n",
        "web/AGENTS.md": "No jQuery.",
        ".agents/skills/zip/SKILL.md": ZIP.replace(".claude", ".agents"),
    }
    said = summary_lines(found, CODEX)
    assert "CLAUDE.md, .claude/rules/git.md, converted to AGENTS.md" in said
    assert "1 skill from .claude/skills, moved to .agents/skills: zip" in said
    assert list(found.left_out) == [".claude/commands/ship.md"]


@pytest.mark.parametrize(("places", "folder"), [(CODEX, ".claude"), (CLAUDE, ".agents")])
def test_nothing_is_converted_for_an_agent_that_finds_something(tmp_path, places, folder):
    files = {"AGENTS.md": "Tabs.", f"{folder}/skills/zip/SKILL.md": ZIP, f"{folder}/rules/git.md": "Rebase."}
    assert read_own_files(write(tmp_path, files), places).state == files


def test_a_subfolders_agent_folder_is_taken_and_a_stray_name_is_not(tmp_path):
    files = {"CLAUDE.md": "A", "web/.claude/CLAUDE.md": "B", "web/.claude/skills/zip/SKILL.md": ZIP}
    strays = {"web/.claude/skills/zip/Icon\r": "", "web/.claude/skills/zip/a\\b": ""}
    found = read_own_files(write(tmp_path, files | strays), CLAUDE)
    assert (found.state, list(found.left_out)) == (files, ["web/.claude/skills/zip/a\\b"])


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
        ("<!-- @a.md -->\n\nText <!-- @a.md -->\n\n<!--\n\n@a.md\n-->", None),
        ("@CLAUDE.md\n@missing.md", "\n@missing.md"),
        ("AGENTS.md", "Shared"),
    ],
)
def test_for_our_agent_imports_are_followed_once_and_not_in_code(tmp_path, text, expected):
    write(
        tmp_path, {"CLAUDE.md": text, "a.md": "A\n@b\\ c.md", "b c.md": "B\n@a.md\n", "AGENTS.md": "Shared"}
    )
    (tmp_path / "b c.md").write_text("B" if "part" in text else "B\n@a.md\n")
    assert read_own_files(tmp_path / "CLAUDE.md", OURS).state["CLAUDE.md"] == (expected or text)


def test_a_draft_elsewhere_keeps_its_imports(tmp_path):
    files = {
        ".git/HEAD": "",
        "drafts/CLAUDE.md": "@../docs/a.md @docs/b.md",
        "docs/a.md": "A",
        "docs/b.md": "B",
    }
    state = read_own_files(write(tmp_path, files) / "drafts/CLAUDE.md", CLAUDE).state
    assert state == {"CLAUDE.md": "@docs/a.md @docs/b.md", "docs/a.md": "A", "docs/b.md": "B"}


def test_a_linked_file_points_from_where_it_really_is(tmp_path):
    pages = {".ai/more.md": "More.", "docs/a.md": "A"}
    links = {"CLAUDE.md": "->.ai/rules.md", ".github/copilot-instructions.md": "->../AGENTS.md"}
    write(tmp_path, {".ai/rules.md": "@more.md", "AGENTS.md": "See docs/a.md", **pages, **links})
    state = read_own_files(tmp_path, CLAUDE).state
    assert (set(state), state["CLAUDE.md"]) == ({"AGENTS.md", *pages, *links}, "@.ai/more.md")


def test_a_page_in_the_home_folder_is_not_taken_for_being_mentioned(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    text = "Keep notes in diary.md.\n@~/.claude/more/style.md"
    write(tmp_path, {".claude/CLAUDE.md": text, ".claude/more/style.md": "Tabs.", "diary.md": "SECRET"})
    state = read_own_files(tmp_path / ".claude", CLAUDE).state
    assert state == {".claude/CLAUDE.md": text, "{home}/.claude/more/style.md": "Tabs."}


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
    assert sections(text) == [("One", range(5, 12)), ("Two", range(12, 16))]
    assert sections("\ufeff" + text.replace("\n", "\r\n")) == sections(text)
    assert sections("# Only\nText") == []


def test_each_copy_lacks_exactly_one_part():
    skills = {
        ".claude/skills/zip/SKILL.md": "",
        ".claude/skills/zip/a/SKILL.md": "",
        ".claude/skills/zip2/SKILL.md": "",
    }
    state = State({"CLAUDE.md": "# A\na\n# A\nb\n# zip\nc", "web/CLAUDE.md": "w", **skills})
    copies = {name: without_parts(state, CLAUDE, [name]) for name in part_names(state, CLAUDE)}
    names = ["section A", "section A (2)", "section zip", "file web/CLAUDE.md", "skill zip", "skill zip2"]
    assert list(copies) == names
    assert copies["section A (2)"] == {**state, "CLAUDE.md": "# A\na\n# zip\nc"}
    assert set(state) - set(copies["skill zip"]) == {*list(skills)[:2]}
    assert without_part(state, CLAUDE, " ZIP2")[0] == "skill zip2"
    for typed, cause in (("zip", "fits several parts"), ("skill zap", "Did you mean 'skill zip'")):
        with pytest.raises(InputError, match=cause):
            without_part(state, CLAUDE, typed)


def test_naming_the_parts_does_not_copy_the_file_for_each():
    text = "".join(f"## Rule {number}\n\n{'Check the result. ' * 20}\n\n" for number in range(500))
    tracemalloc.start()
    try:
        assert len(part_names(State({"AGENTS.md": text}), CODEX)) == 500
        assert tracemalloc.get_traced_memory()[1] < 50 * len(text)
    finally:
        tracemalloc.stop()


def test_copies_under_several_agents_names_are_one_part():
    text, skills = (
        "Intro\n# A\na\n# B\nb",
        dict.fromkeys([".agents/skills/zip/SKILL.md", ".claude/skills/zip/SKILL.md"], ZIP),
    )
    state = State(
        {"AGENTS.md": text, "CLAUDE.md": text, "web/AGENTS.md": "w", "web/CLAUDE.md": "w", **skills}
    )
    names = part_names(state, CLAUDE)
    assert names == ["section A", "section B", "file web/CLAUDE.md", "skill zip"]
    assert without_parts(state, CLAUDE, names) == {"AGENTS.md": "Intro", "CLAUDE.md": "Intro"}


@pytest.mark.parametrize("places", [OURS, CLAUDE, CODEX])
@pytest.mark.parametrize("holder", ["CLAUDE.md", "docs/rules.md"])
def test_sections_are_the_users_own_whatever_they_import(tmp_path, places, holder):
    text = "# Shop\n\n## Tooling\n\n@guide.md\n\n## Testing\n\nFast first.\n"
    guide = holder.replace("CLAUDE", "guide").replace("rules", "guide")
    write(tmp_path, {"CLAUDE.md": "@docs/rules.md\n", holder: text, guide: "Guide\n===\n\n## Plan\n"})
    assert part_names(read_own_files(tmp_path, places).state, places) == [
        "section Tooling",
        "section Testing",
    ]


def test_a_part_is_known_by_words_that_an_agent_sends_and_no_other_part_has():
    shared, own = "Run the tests before you finish.", "Never tag a release by hand."
    state = State(
        {"CLAUDE.md": f"# A\n{shared}\n# B\n<!-- A note that is for people only -->\n{own}\n{shared}"}
    )
    assert [part.marks for part in part_marks(state, CLAUDE)] == [(shared,), (own,)]


@pytest.mark.parametrize("places", [OURS, CLAUDE, CODEX])
@pytest.mark.parametrize("given", [".", "CLAUDE.md"])
def test_pages_and_scripts_come_along_but_never_the_code(tmp_path, places, given):
    """A task may be to write that very code."""
    wanted = ["docs/style.md", "CONTRIBUTING.md", "tests/README.md", "scripts/check.py", ".agents/check.sh"]
    code = [
        "src/cache.py",
        "README.md",
        "CHANGELOG.md",
        "requirements.txt",
        "tests/run.sh",
        "tests/expected.txt",
        "tests/golden/page.md",
        "pkg/testdata/page.md",
        "src/scripts/a.sh",
    ]
    text = "See [style](./docs/style.md#tabs), CONTRIBUTING.md and plan.md. Run `$ROOT/scripts/check.py`.\n"
    text += "Read tests/README.md before you change `tests/expected.txt`.\n"
    files = {
        "CLAUDE.md": text + "".join(f"@{name}\n" for name in [*code, ".agents/check.sh"]),
        ".gitignore": "plan.md",
        **dict.fromkeys(wanted, "Wanted. See docs/further.md."),
        **dict.fromkeys([*code, "plan.md", "docs/further.md"], "ANSWER"),
    }
    found = read_own_files(write(tmp_path, files) / given, places)
    assert set(wanted) <= set(give(found.state, places).files)
    assert "ANSWER" not in "".join(found.state.values())
    assert set(found.left_out) == set(code)


@pytest.mark.parametrize("places", [OURS, CLAUDE])
@pytest.mark.parametrize(
    "files",
    [
        {"SKILL.md": "See docs/how.md."},
        {"SKILL.md": "For users of the tool.", "CLAUDE.md": "See docs/how.md."},
        {"SKILL.md": "See docs/how.md.", ".claude/skills/tool": "->../.."},
        {
            ".claude/skills/tool/SKILL.md": "Look around.",
            ".claude/skills/tool/code": "->../../../src",
            ".claude/skills/tool/docs": "->../../../docs",
        },
    ],
)
def test_a_skill_does_not_bring_the_projects_code(tmp_path, files, places):
    code = dict.fromkeys([".git/config", "pyproject.toml", "src/tool.py", "tests/expected.txt"], "TODAY")
    state = read_own_files(write(tmp_path, {**code, "docs/how.md": "Like so.", **files}), places).state
    assert "Like so." in state.values() and "TODAY" not in state.values()


def test_a_skill_keeps_its_own_code_and_what_skills_share(tmp_path):
    own = write(tmp_path / "own", {".git/config": "", "SKILL.md": "Fill it.", "lib/forms.py": "CODE"})
    files = {"skills/a/SKILL.md": "Fill it.", "skills/a/lib": "->../shared", "skills/shared/forms.py": "CODE"}
    sharing = write(tmp_path / "sharing", {".git/config": "", **files})
    assert all("CODE" in read_own_files(each, CLAUDE).state.values() for each in (own, sharing))

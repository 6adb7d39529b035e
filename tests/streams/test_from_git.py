import asyncio

import pytest

from rsitax_tui.streams.from_git.instruction import instruction_for
from rsitax_tui.streams.from_git.options import FromGitOptions
from rsitax_tui.streams.from_git.repository import Repository
from rsitax_tui.streams.from_git.writing import Dropped, write_task
from tests.streams.support import PYTEST, commit, git, graded, load, needs_git, streams, write_files

pytestmark = needs_git

ON_HOST = ("--portable", "--sandbox", "host")
SCRIPTS = ("--test", "for test in {tests}; do sh $test || exit; done", "--test-files", "checks/")


@pytest.fixture
def repo(tmp_path):
    commit(tmp_path / "calc", "Begin", {"value": "1", "checks/a.sh": "true", "old/gone": ""})
    return tmp_path / "calc"


def change_to(repo, value, message=None, files=None):
    change = {"value": value, "checks/a.sh": f"[ $(cat value) = {value} ]"}
    return commit(repo, f"Make it {value}" if message is None else message, change | (files or {}))


def chosen(repo, **options):
    return Repository(repo).commits(FromGitOptions(repo="", out="", test="true", **options))


def written(repo, folder, **options):
    order = FromGitOptions(
        repo="", out="", portable=True, **{"test": "true", "test_files": ["checks/"]} | options
    )
    write_task(Repository(repo), chosen(repo, last=1)[0], order, folder)
    return folder


def test_each_commit_is_kept_or_dropped_with_its_reason(repo, tmp_path, capsys):
    first = change_to(repo, "2", "Make it 2, naïvely")
    commit(repo, "Docs", {"README": "x"})
    commit(repo, "More tests", {"checks/b.sh": "true"})
    commit(repo, "Refactor", {"README": "y", "checks/b.sh": "true; true"})
    commit(repo, "Broken", {"README": "z", "checks/b.sh": "echo boom; false"})
    change_to(repo, "3", "")
    last = change_to(repo, "4")
    out = tmp_path / "out"
    status, output = streams(capsys, "from-git", repo, "--out", out, *SCRIPTS, *ON_HOST, "--parallel", "1")
    assert status == 0, output
    assert [line.strip() for line in output.splitlines()[15::-2]] == [
        "it has no parent",
        "the test command fails before it and succeeds after it",
        "it adds or changes no tests",
        "it changes only tests",
        "its tests pass before it too",
        "its tests fail after it: boom",
        "no message or changelog line describes it",
        "the test command fails before it and succeeds after it; "
        "only the changed tests are run, because with all of them its tests fail after it: boom",
    ]
    stream = load(out)
    assert [task.name for task in stream.tasks] == [f"{first[:8]}-make-it-2-naively", f"{last[:8]}-make-it-4"]
    assert (stream.name, stream.chain_history) == ("calc", False)
    assert streams(capsys, "check", out, "--sandbox", "host")[0] == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["calc", "out"]
    assert git(repo, "status", "--short") == ""


async def test_named_tests_are_required_one_by_one_and_those_that_always_fail_are_not(
    repo, tmp_path, capsys, host
):
    tests = "def test_old(): assert open('kept').read() == ''\ndef test_never(): assert 0\n"
    commit(repo, "Tests", {"kept": "", "tests/test_it.py": tests})
    commit(
        repo,
        "Two",
        {"value": "2", "tests/test_it.py": f"{tests}def test_new(): assert open('value').read() == '2'"},
    )
    options = ("--out", tmp_path / "out", "--last", "1", "--test", f"{PYTEST} {{tests}}", *ON_HOST)
    _, output = await asyncio.to_thread(streams, capsys, "from-git", repo, *options)
    assert "it makes 1 test pass, and keeps 1 passing; some that still fail are not required" in output
    task = load(tmp_path / "out").tasks[0]
    assert (await graded(task, host, "printf 2 > value; rm -r tests")).reward == 1
    regressed = await graded(task, host, "printf 2 > value; echo x > kept")
    assert regressed.reward == 0
    assert regressed.log.endswith("did not pass:\ntests/test_it.py::test_old\n")


async def test_a_solution_that_breaks_or_weakens_an_older_test_fails(repo, tmp_path, capsys, host):
    commit(repo, "Keep", {"kept": "", "checks/older.sh": "[ -f kept ]"})
    change_to(repo, "2")
    for name, more, reward in [("all", (), 0), ("changed", ("--changed-tests-only",), 1)]:
        options = ("--out", tmp_path / name, "--last", "1", *SCRIPTS, *ON_HOST, *more)
        await asyncio.to_thread(streams, capsys, "from-git", repo, *options)
        task = load(tmp_path / name).tasks[0]
        assert (await graded(task, host, "printf 2 > value")).reward == 1
        assert (await graded(task, host, "printf 2 > value; rm kept; : > checks/older.sh")).reward == reward


def test_notes_for_coding_agents_are_left_out_unless_they_are_asked_for(repo, tmp_path, capsys):
    notes = ["AGENTS.md", ".claude/skills/a/SKILL.md", ".claude/settings.json", "lib/CLAUDE.md"]
    notes += ["checks/AGENTS.md", ".claude/skills/checks/data/a.md", "Gemini.md"]
    commit(repo, "Notes", dict.fromkeys([*notes, "docs/agents.md", "checks/data/AGENTS.md"], "old"))
    change_to(repo, "2", files={"AGENTS.md": "new"})
    _, output = streams(
        capsys, "from-git", repo, "--out", tmp_path / "out", "--last", "1", *SCRIPTS, *ON_HOST
    )
    named = ".claude/, AGENTS.md, Gemini.md, checks/AGENTS.md, lib/CLAUDE.md"
    said = f"The repository's notes for coding agents are left out of the tasks: {named}."
    assert said in output
    assert load(tmp_path / "out").departures == (said,)
    (task,) = (tmp_path / "out/tasks").iterdir()
    given = task / "environment/files"
    assert not any((given / name).exists() for name in notes)
    assert [(given / name).exists() for name in ("docs/agents.md", "checks/data/AGENTS.md")] == [True, True]
    assert not any(
        (task / part / "files" / name).exists() for part in ("solution", "tests") for name in notes
    )
    given = written(repo, tmp_path / "kept", keep_agent_files=True) / "environment/files"
    assert all((given / name).exists() for name in notes)


@pytest.mark.bubblewrap
def test_portable_tasks_are_made_without_docker(repo, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("rsitax_tui.sandboxes.docker.provider.DockerProvider", None)
    change_to(repo, "2")
    status, output = streams(capsys, "from-git", repo, "--out", tmp_path / "out", *SCRIPTS, "--portable")
    assert status == 0, output


def add_pytest_commit(repo):
    old = {"src/calc.py": "VALUE = 1", "tests/test_old.py": "def test_old(): pass", "setup.py": "1 / 0"}
    commit(repo, "Package", old)
    new_test = "import calc\ndef test_new(): assert calc.VALUE == 2"
    commit(repo, "Make it two", {"src/calc.py": "VALUE = 2", "tests/test_new.py": new_test})


@pytest.mark.bubblewrap
def test_a_missing_test_command_or_a_missing_pytest_is_explained(repo, tmp_path, capsys):
    status, output = streams(capsys, "from-git", repo, "--out", tmp_path / "out")
    assert (status, "Cargo.toml, so say how its tests are run" in output) == (2, True)
    add_pytest_commit(repo)
    status, output = streams(capsys, "from-git", repo, "--out", tmp_path / "out", "--portable")
    assert (status, "pytest, which the sandbox lacks. Leave out --portable" in output) == (2, True), output
    assert list(tmp_path.iterdir()) == [repo]


@pytest.mark.docker
def test_a_pytest_project_needs_no_test_command_even_if_it_does_not_install(repo, tmp_path, capsys):
    add_pytest_commit(repo)
    # The second time, the engine already has the images of the first.
    for out in ("first", "second"):
        status, output = streams(capsys, "from-git", repo, "--out", tmp_path / out, "--last", "1")
        assert status == 0, output
        assert "it makes 1 test pass, and keeps 1 passing; the project is not installed" in output


def test_commits_are_a_range_the_last_few_or_a_list_along_first_parents(repo):
    first = change_to(repo, "2")
    git(repo, "checkout", "-qb", "side")
    change_to(repo, "3")
    git(repo, "checkout", "-q", "-")
    git(repo, "merge", "-q", "--no-ff", "-m", "Merge branch 'side'", "side")
    merge, last = git(repo, "rev-parse", "HEAD").strip(), change_to(repo, "4")
    assert [one.id for one in chosen(repo, last=3)] == [first, merge, last]
    assert [one.id for one in chosen(repo / "checks", range=f"{first[:8]}..HEAD")] == [merge, last]
    assert [one.id for one in chosen(repo, commits=[f"HEAD,{first[:7].upper()}", last])] == [first, last]
    assert chosen(repo, commits=[merge])[0].parent == first


def test_the_instruction_holds_messages_and_changelog_lines_and_no_code(repo):
    commit(repo, "Log", {"CHANGES.rst": "- An old entry.\n"})
    git(repo, "checkout", "-qb", "side")
    files = {"CHANGES.rst": "- It is now two.\n- An old entry.\n", "news/7.md": "A fragment."}
    code = dict.fromkeys(["history.py", "bin/history", "news/view.py", "docs/guide.md"], "SECRET")
    change_to(
        repo, "2", "Count better\n\nOne was too few.\n\nSigned-off-by: test <test@localhost>", files | code
    )
    git(repo, "checkout", "-q", "-")
    git(repo, "merge", "-q", "--no-ff", "-m", "Merge pull request #7 from a/b\n\nCounting", "side")
    repository, merge = Repository(repo), chosen(repo, last=1)[0]
    assert instruction_for(repository, merge, repository.changes(merge)).partition("\n## ")[2] == (
        "The change\n\nCounting\n\nCount better\n\nOne was too few.\n\n"
        "## From the changelog\n\n- It is now two.\n\nA fragment.\n"
    )


async def test_the_agent_gets_the_parents_tree_exactly_and_the_solution_makes_the_commits(
    repo, tmp_path, host
):
    (repo / "link").symlink_to("value")
    commit(repo, "Odd files", {".gitattributes": "hidden export-ignore\n", "hidden": b"\0\r\n"})
    (repo / "link").unlink()
    (repo / "link").symlink_to("/nowhere")
    write_files(repo, {"tool": "true", "old/gone": None})
    (repo / "tool").chmod(0o755)
    (repo / "old").rmdir()
    change_to(repo, "2", files={"it's $(é) here": "", "old": "now a file"})
    look = (
        """[ -x tool -a -f old -a -f "it's \\$(é) here" -a "$(readlink link)" = /nowhere ]"""
        " && sh checks/a.sh"
    )
    folder = written(repo, tmp_path / "task", test=look)
    given = folder / "environment/files"
    assert sorted(path.name for path in given.iterdir()) == [
        ".gitattributes",
        "checks",
        "hidden",
        "link",
        "old",
        "value",
    ]
    assert ((given / "hidden").read_bytes(), (given / "checks/a.sh").read_text()) == (b"\0\r\n", "true")
    assert (await graded(load(folder).tasks[0], host)).reward == 1


def test_placeholders_stand_for_the_changed_test_files_and_their_folders(repo, tmp_path):
    tests = ["a b/x_test.go", "y_test.go", "testdata/z_test.go", "tests/conftest.py"]
    commit(repo, "Go", dict.fromkeys(["main.go", *tests], ""))
    folder = written(repo, tmp_path / "task", test="run {tests} in {folders} ${HOME}", test_files=[])
    assert (folder / "tests/command.sh").read_text() == "run 'a b/x_test.go' y_test.go in './a b' . ${HOME}\n"
    commit(repo, "Data", {"main.go": "x", "testdata/input": ""})
    with pytest.raises(Dropped, match="no file of tests to run"):
        written(repo, tmp_path / "other", test="run {tests}", test_files=[])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--commits", "nope"], "'nope' is not one commit"),
        (["--range", "HEAD..HEAD"], "that is none"),
        (["--range", "nope..HEAD"], "names no commits"),
        (["--last", "0"], "--last"),
        (["--image", "debian"], "A portable task has no image"),
        (["--test-files", "!"], "--test-files"),
        ([], "No task came of 1 commit"),
    ],
)
def test_bad_input_is_explained_and_nothing_is_written(repo, tmp_path, capsys, options, cause):
    status, output = streams(
        capsys, "from-git", repo, "--out", tmp_path / "out", *SCRIPTS, *ON_HOST, *options
    )
    assert (status, cause in output) == (2, True), output
    assert list(tmp_path.iterdir()) == [repo]


def test_a_folder_in_use_and_a_folder_that_is_no_repository_are_refused(repo, tmp_path, capsys):
    assert "not an empty folder" in streams(capsys, "from-git", repo, "--out", repo, *SCRIPTS, *ON_HOST)[1]
    assert "not a git repository" in streams(capsys, "from-git", tmp_path / "no", "--out", "x", *SCRIPTS)[1]


@pytest.mark.docker
def test_the_set_up_command_runs_in_the_image(repo, tmp_path, capsys):
    change_to(repo, "2", files={"checks/b.sh": '[ "$(cat /set-up)" = \'a "b"\' ]'})
    options = (
        "--out",
        tmp_path / "out",
        "--last",
        "1",
        "--setup",
        "true\necho 'a \"b\"' > /set-up",
        "--no-network",
    )
    status, output = streams(capsys, "from-git", repo, *options, *SCRIPTS)
    assert (status, "Made 1 task of 1 commit" in output) == (0, True), output

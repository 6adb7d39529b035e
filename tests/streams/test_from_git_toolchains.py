"""`from-git` installs and tests each kind of project in the project's own way."""

import asyncio
import json
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from textwrap import dedent

import docker
import pytest

from rsitax_tui.sandboxes.providers import open_provider
from rsitax_tui.streams import from_git
from rsitax_tui.streams.from_git.inline import split_tests
from rsitax_tui.streams.from_git.options import FromGitOptions
from rsitax_tui.streams.from_git.repository import Repository
from rsitax_tui.streams.from_git.results import Results, steady, why_kept
from rsitax_tui.streams.from_git.toolchains.base import Project
from rsitax_tui.streams.from_git.toolchains.cargo import Cargo
from rsitax_tui.streams.from_git.toolchains.node import Node
from rsitax_tui.streams.from_git.toolchains.python import Pip
from rsitax_tui.streams.from_git.writing import Dropped, write_task
from tests.streams.support import PYTEST, commit, graded, load, needs_git, streams, write_files
from tests.streams.test_testlogs import PYTEST_FILE, SUBTESTS_FILE

pytestmark = needs_git

SCRIPTS = Path(from_git.__file__).with_name("scripts")
UV_LOCK = """\
[[package]]
name = "calc"
source = { editable = "." }
dev-dependencies = { tests = [], docs = [] }
[[package]]
name = "member"
source = { editable = "packages/member" }
"""
RUST = """\
pub fn value() -> u8 {{ {value} }}

#[cfg(test)]
mod tests {{
    #[test]
    fn it_is_right() {{ assert_eq!(super::value(), {value}); }}
}}
"""
CRATE = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'


@pytest.fixture
def repo(tmp_path):
    return tmp_path / "calc"


def written(repo, files, **options):
    """The folder of the task that a commit of these files makes."""
    name = commit(repo, "Change it", files)
    order, repository = FromGitOptions(repo="", out="", commits=[name], **options), Repository(repo)
    write_task(repository, repository.commits(order)[0], order, repo.parent / name)
    return repo.parent / name


def project(repo, files):
    name = commit(repo, "Begin", files)
    return Project(Repository(repo), Repository(repo).tree(name)[0])


def package(**fields):
    return json.dumps({"name": "calc", **fields})


def passed_in(*reports):
    return set(
        subprocess.check_output(["awk", "-f", SCRIPTS / "reports.awk", *reports], text=True).splitlines()
    )


@pytest.mark.parametrize(
    ("files", "test", "expected"),
    [
        (
            {"uv.lock": UV_LOCK, "pyproject.toml": ""},
            "tests/test_a.py",
            [
                "uv sync --quiet --frozen",
                "--group=tests;",
                "--editable=./packages/member || true",
                "--junitxml",
            ],
        ),
        ({"requirements.txt": "a==1"}, "test_a.py", ["python:3.12-slim", "-r requirements.txt"]),
        (
            {"pnpm-lock.yaml": "lockfileVersion: '6.0'", "package.json": package(scripts={"test": "vitest"})},
            "a.test.ts",
            ["node:22", "pnpm@8;", "pnpm install --frozen-lockfile", "--reporter=junit"],
        ),
        (
            {"web/package-lock.json": "{}", "web/package.json": "{", "web/.nvmrc": "v20.1", "test_b.py": ""},
            "web/a.test.js",
            ["node:20", "cd ./web", "npm ci", "npm test"],
        ),
        ({"src/go.mod": "", "package.json": "{}"}, "src/a_test.go", ["go mod download", "go test -json"]),
        ({"Cargo.toml": CRATE, "src/lib.rs": ""}, "tests/a.rs", ["cargo fetch", "--workspace"]),
    ],
)
def test_the_changed_tests_choose_the_toolchain(repo, files, test, expected):
    commit(repo, "Begin", files)
    task = written(repo, {"code": "", test: ""})
    text = (task / "environment/Dockerfile").read_text() + (task / "tests/command.sh").read_text()
    assert [part for part in expected if part not in text] == []


def test_dependencies_come_before_the_code_and_cover_both_sides_of_the_commit(repo):
    def layers(task):
        shared = (task / "environment/Dockerfile").read_text().partition("COPY files/")[0]
        files = sorted(task.glob("environment/manifests-*/*"))
        return shared, [(file.name, file.read_text()) for file in files]

    commit(repo, "Begin", {"go.mod": "old"})
    first, second = (layers(written(repo, {"a.go": text, "a_test.go": text})) for text in "12")
    assert first == second
    assert first[1] == [("go.mod", "old")]
    task = written(repo, {"go.mod": "new", "a_test.go": "3"})
    assert layers(task)[1] == [("go.mod", "old"), ("go.mod", "new")]
    assert [(task / part / "files/go.mod").read_text() for part in ("environment", "tests")] == ["old", "new"]


@pytest.mark.parametrize(
    ("files", "arguments"),
    [
        ({"setup.py": "", "requirements-dev.txt": ""}, "-e '.[test,tests,testing]' -r requirements-dev.txt"),
        ({"pyproject.toml": "[project.optional-dependencies]\ndev = []\ntests = []"}, "-e '.[tests]'"),
        (
            {"pyproject.toml": '[dependency-groups]\ndev = ["a>1", {include-group = "b"}]\nb = ["c"]'},
            "'a>1' c",
        ),
        ({"pyproject.toml": "[", "requirements.txt": ""}, "-r requirements.txt"),
    ],
)
def test_pip_installs_the_project_with_what_it_lists(repo, files, arguments):
    assert Pip(project(repo, files), "").install().endswith(f"--retries 2 {arguments} pytest")


@pytest.mark.parametrize(
    ("scripts", "call"),
    [
        ({"test": "pnpm lint && pnpm vitest run", "lint": "eslint"}, ".xml; pnpm vitest run --run "),
        ({"test": "vitest --run"}, ".xml; vitest --run --reporter"),
        ({"test": "jest --runInBand"}, ".xml; jest --runInBand --reporters"),
        ({"test": "npm run unit", "unit": "A=1 jest --watchAll"}, ".xml; A=1 jest --reporters=default"),
        ({"pretest": "tsc", "test": "node --test dist"}, ".xml; tsc; node --test --test-reporter=spec"),
        ({"test": "npm test", "test:unit": "c8 mocha -r x"}, ".xml; c8 mocha -r x --reporter xunit"),
    ],
)
def test_the_runner_is_called_as_the_scripts_call_it_without_the_linters(repo, scripts, call):
    assert call in Node(project(repo, {"package.json": package(scripts=scripts)}), "").test_command(None)


def test_a_workspace_is_built_before_its_packages_are_tested(repo):
    top = package(scripts={"test": "pnpm lint && pnpm -r build && pnpm -r test"})
    files = {"package.json": top, "a/package.json": package(scripts={"test": "jest"})}
    command = Node(project(repo, files), "").test_command(None)
    assert "(cd ./ || exit; pnpm -r build) || status=$?\n(cd ./a " in command


def test_a_release_that_no_lock_file_pins_is_removed(repo, tmp_path):
    manifests = {"package.json": package(), "Cargo.toml": CRATE, "pyproject.toml": "project.name = 'calc'"}
    files = project(repo, manifests)
    gone = ["node_modules/a/node_modules/calc/x", "cargo/registry/src/index/calc-0.2.0/x", "../site/calc.py"]
    kept = ["node_modules/calculus/x", "cargo/registry/src/index/calc-core-0.2.0/x"]
    write_files(tmp_path / "app", dict.fromkeys([*gone, *kept], ""))
    # This python3 stands in for pip, which the environment of the tests may lack.
    python = f'#!/bin/sh\n[ "$2" != pip ] || exec rm ../site/calc.py\nexec {sys.executable} "$@"'
    write_files(tmp_path, {"site/calc-2.dist-info/METADATA": "Name: calc", "site/python3": python})
    (tmp_path / "site/python3").chmod(0o755)
    env = {"PATH": f"{tmp_path}/site:/usr/bin:/bin", "PYTHONPATH": f"{tmp_path}/site", "HOME": str(tmp_path)}
    for toolchain in (Node, Cargo, Pip):
        script = toolchain(files, "").remove_releases()
        subprocess.run(
            ["bash", "-ec", script], cwd=tmp_path / "app", env=env | {"CARGO_HOME": "cargo"}, check=True
        )
    assert [name for name in [*gone, *kept] if (tmp_path / "app" / name).exists()] == kept
    task = written(repo, {"a.js": "", "a.test.js": "", "package-lock.json": "{}"}, setup="npm update")
    assert "*/node_modules/calc" in (task / "environment/Dockerfile").read_text()


def test_pytests_report_gives_its_own_ids(tmp_path):
    write_files(tmp_path, {"a/t.py": PYTEST_FILE, "u.py": SUBTESTS_FILE})
    command = f"{PYTEST} a/t.py u.py --junitxml=report.xml -o junit_family=xunit1"
    subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True)
    texts = ["a b", "a - b", "x PASSED y", "[::1]", r"\x1b[31mred"]
    assert passed_in("RS=<", tmp_path / "report.xml") == {
        *("a/t.py::TestIt::test_method", "a/t.py::test_xpasses", "u.py::TestIt::test_passes"),
        *(f"a/t.py::test_passes[{text}]" for text in texts),
    }


def test_reports_keep_packages_apart_and_ignore_what_tests_print(tmp_path):
    events = [
        {"Action": "pass", "Package": "a", "Test": "TestIt"},
        {"Action": "fail", "Package": "b", "Test": "TestIt"},
        {"Action": "output", "Package": "b", "Test": "TestIt", "Output": '"Action":"pass","Test":"X"'},
        {"Action": "pass", "Package": "c"},
    ]
    case = '<testcase classname="f" name="x &gt; y &amp; z"'
    reports = {
        "go.json": "\n".join(json.dumps(event, separators=(",", ":")) for event in events),
        "report-a.xml": f"<testsuite>{case}/>\n<error/></testsuite>",
        "report-b.xml": f"<testsuite>{case}><skipped/></testcase></testsuite>",
    }
    go, *xml = (write_files(tmp_path, reports) / name for name in reports)
    assert passed_in(go, "RS=<", *xml) == {"a::TestIt", "a f::x > y & z"}


def test_a_test_that_fails_by_luck_before_the_commit_is_neither_fixed_nor_required():
    def ran(*passed):
        return Results(len(passed) == 3, frozenset(passed), len(passed), "")

    every = ran(b"old", b"lucky", b"new")
    assert steady((ran(b"old"), ran(b"old", b"lucky")), (every, every))[1].passed == {b"old", b"new"}
    with pytest.raises(Dropped, match="pass before it too"):
        why_kept(*steady((ran(b"old", b"new"), every), (every, every)))


def test_inline_tests_are_told_from_code_alike_in_both_places():
    code = [
        '#[derive(Debug)]\nstruct A<\'a>(&\'a str);\nconst B: &str = r#"\n{"\n"#; // {\n',
        "#[cfg(test)]\n#[macro_use]\nmod macros;\n#[cfg(not(test))]\nfn real() {}\n",
    ]
    tests = [
        '#[should_panic]\n#[tokio::test]\nasync fn a() {\n    f(\'}\', "}\\""); /* } */\n}\n',
        "#[cfg(all(unix, test))]\nuse a::{b, c};\n",
    ]
    source = code[0] + tests[0] + code[1] + tests[1]
    assert split_tests(source) == ("".join(code), f"\n{tests[0]}\n{tests[1]}")
    muted = subprocess.check_output(["awk", "-f", SCRIPTS / "mute.awk"], input=source, text=True)
    assert muted == f"{code[0]}#[cfg(any())]\n{tests[0]}{code[1]}#[cfg(any())]\n{tests[1]}"


def test_inline_tests_and_test_files_of_the_agent_give_way_to_the_commits(repo):
    commit(repo, "Begin", {"Cargo.toml": CRATE, "src/lib.rs": RUST.format(value=1)})
    task = written(repo, {"src/lib.rs": RUST.format(value=2), "src/new.rs": RUST.format(value=3)})
    assert (task / "instruction.md").read_text().endswith("appended\n\n- `src/new.rs`\n")
    own = ["tests/own.rs", "a/test_own.py", "own.spec.ts", "own_test.go", "dist/tsconfig.tsbuildinfo"]
    work = write_files(repo.parent / "work", dict.fromkeys(own, "") | {"src/lib.rs": RUST.format(value=7)})
    subprocess.run(["bash", task / "tests/install.sh"], cwd=work, check=True)
    muted = RUST.format(value=7).replace("#[cfg", "#[cfg(any())]\n#[cfg")
    assert (work / "src/lib.rs").read_text() == muted + split_tests(RUST.format(value=2))[1]
    assert [name for name in own if (work / name).exists()] == []
    with pytest.raises(Dropped, match="only tests"):
        written(repo, {"src/lib.rs": RUST.format(value=2).replace("right", "two")})
    with pytest.raises(Dropped, match="cannot be hidden"):
        written(repo, {"src/lib.rs": "mod a {\n    #[test]\n    fn deep() {}\n}\n"})


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
async def test_a_node_workspace_needs_no_options(repo, capsys, host):
    test = "require('node:test')('it', () => require('assert').equal(require('./a'), {}))"
    files = {
        "package.json": package(workspaces=["lib"]),
        "lib/package.json": package(scripts={"test": "node --test"}),
    }
    commit(repo, "Begin", files | {"lib/a.js": "module.exports = 1", "lib/a.test.js": test.format(1)})
    commit(repo, "Make it 2", {"lib/a.js": "module.exports = 2", "lib/a.test.js": test.format(2)})
    options = ("--out", repo.parent / "out", "--commits", "HEAD", "--portable", "--sandbox", "host")
    _, output = await asyncio.to_thread(streams, capsys, "from-git", repo, *options)
    assert "it makes 1 test pass" in output
    own_test = f'echo "{test.format(3)}" > lib/own.test.js'
    grade = await graded(
        load(repo.parent / "out").tasks[0], host, f"echo 'module.exports = 2' > lib/a.js; {own_test}"
    )
    assert grade.reward == 1


@pytest.mark.docker
def test_a_dropped_commit_leaves_no_image(repo, capsys):
    commit(repo, "Begin", {"tests/a.sh": ""})
    commit(repo, "No change", {"code": "", "tests/a.sh": "true"})
    label = f"echo {repo}"
    options = ("--out", repo.parent / "out", "--commits", "HEAD", "--test", "sh tests/a.sh", "--setup", label)
    assert "pass before it too" in streams(capsys, "from-git", repo, *options)[1]
    with closing(docker.from_env()) as client:
        steps = [client.api.history(image["Id"])[0] for image in client.api.images("rsitax-task")]
    assert [step for step in steps if label in step["CreatedBy"]] == []


@pytest.mark.parametrize("is_inline", [True, False])
def test_rust_tests_do_not_depend_on_what_the_solution_imports(repo, is_inline):
    if subprocess.run("rustc --version", shell=True, capture_output=True).returncode:
        pytest.skip("needs rustc")
    tests = """\
    use super::*;
    use std::fmt;
    #[test]
    fn it_is_right() {
        let _: fmt::Result = Ok(());
        assert_eq!(Map::from([(UNIT, value())])[&MOVED], u8::from_str("2").unwrap()); // No helper.
    }
"""
    solution = """\
use self::units::{helper, MOVED, UNIT};
use std::{
    collections::HashMap as Map, // For {speed}.
    fmt::{self, Result},
    str::FromStr,
};
#[cfg(any())]
use std::absent;
mod units { pub const UNIT: u8 = 1; pub const MOVED: u8 = 1; pub fn helper() -> u8 { 2 } }
pub fn value() -> u8 { helper() }
"""
    other = (
        "mod units { pub const UNIT: u8 = 1; }\npub fn value() -> u8 { Result::<u8, u8>::Ok(2).unwrap() }\n"
    )
    earlier = "const MOVED: u8 = 1;\n"
    files = {"src/lib.rs": f"{solution}#[cfg(test)]\nmod tests {{\n{tests}}}\n"}
    if not is_inline:
        files = {"src/lib.rs": f"{solution}#[cfg(test)]\nmod tests;\n", "src/tests.rs": dedent(tests)}
    commit(repo, "Begin", {"Cargo.toml": CRATE, "src/lib.rs": earlier})
    script = f"bash {written(repo, files)}/tests/install.sh; rustc --edition 2021 --test src/lib.rs; ./lib"
    for name, code in {"same": solution, "other": earlier + other}.items():
        work = write_files(repo.parent / name, {"src/lib.rs": code})
        assert "1 passed" in subprocess.check_output(["bash", "-ec", script], cwd=work, text=True)


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_nodes_own_runner_tells_tests_of_one_name_apart(repo):
    test = "const { describe, it } = require('node:test'); it('a <b>', () => {});"
    suites = "describe('x', () => { it('c', () => {}); it.skip('d') }); describe('y', () => it('c', () => e))"
    files = {"a.test.js": test + suites, "b.test.js": f"require('./absent'); {test}"}
    node = Node(project(repo, files | {"package.json": package(scripts={"test": "node --test"})}), "")
    command = f"TEST_SCRIPTS={SCRIPTS} TEST_REPORTS=.\n{node.test_command(None)}"
    subprocess.run(["bash", "-c", command], cwd=repo, capture_output=True)
    assert passed_in("RS=<", repo / "report-.xml") == {"a.test.js::a <b>", "a.test.js::x > c"}


@pytest.mark.docker
async def test_what_the_setup_made_is_there_for_grading(repo, capsys):
    commit(repo, "Begin", {"value": "1", "tests/a.sh": "", "jest.config.js": ""})
    (repo / "jest.config.js").unlink()
    test = "grep -q 2 value && grep -q made tests/made.js && grep -q made conftest.py && ! ls jest.config.js"
    commit(repo, "Make it 2", {"value": "2", "tests/a.sh": f"{test} && ! ls tests/own.js"})
    setup = "echo made | tee tests/made.js conftest.py"
    options = ("--out", repo.parent / "out", "--commits", "HEAD", "--test", "sh tests/a.sh", "--setup", setup)
    status, output = await asyncio.to_thread(streams, capsys, "from-git", repo, *options)
    assert status == 0, output
    provider = await open_provider("docker", simulated=False, portable=False)
    try:
        agent = "echo 2 | tee value conftest.py tests/own.js"
        assert (await graded(load(repo.parent / "out").tasks[0], provider, agent)).reward == 1
    finally:
        await provider.close()


@pytest.mark.skipif(not shutil.which("go"), reason="needs go")
def test_a_go_module_is_tested_whether_or_not_the_workspace_uses_it(repo):
    test = 'package a\nimport ("testing"; _ "{}")\nfunc TestIt(t *testing.T) {{}}'
    files = {f"{name}/go.mod": f"module x.y/{name}\ngo 1.18" for name in ("app", "lib", "tools")}
    files |= {"app/a_test.go": test.format("x.y/lib"), "tools/a_test.go": test.format("os")}
    commit(repo, "Begin", files | {"lib/a.go": "package a", "go.work": "go 1.18\nuse ./app"})
    task = written(repo, {"go.work": "go 1.18\nuse ./app\nuse ./lib", "app/b_test.go": "package a"})
    script = f"bash {task}/tests/install.sh; TEST_REPORTS={repo} bash {task}/tests/command.sh"
    subprocess.run(["bash", "-c", script], cwd=task / "environment/files")
    assert passed_in(repo / "go.json") == {"x.y/app::TestIt", "x.y/tools::TestIt"}

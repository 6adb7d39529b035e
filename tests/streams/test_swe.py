import os
import shutil
import subprocess
import zipfile

import pytest

from rsitax_tui.streams.checking import started
from rsitax_tui.streams.swe import containers
from rsitax_tui.streams.swe import task as swe_task
from tests.streams.support import PYTEST, graded, load, needs_git, quiet, refusal, write_files
from tests.streams.swe_support import FolderAsImage, write_instance

pytestmark = needs_git
needs_go = pytest.mark.skipif(not shutil.which("go"), reason="needs go")

RIGHT = "def add(a, b): return a + b\n"
OLD_TESTS = "from calc import add\ndef test_zero(): assert add(0, 0) == 0\n"
BEFORE = {
    "calc.py": "def add(a, b): return 0\n",
    "test_calc.py": OLD_TESTS,
    ".gitignore": "*.cfg",
    "kept.cfg": "",
}
NEW_TESTS = {"test_calc.py": f"{OLD_TESTS}def test_sum(): assert add(1, 2) == 3\n", "data/new": "1"}
REQUIRED = {"fail_to_pass": ["test_calc.py::test_sum"], "pass_to_pass": ["test_calc.py::test_zero"]}
FIX = f"echo '{RIGHT}' > calc.py"


@pytest.fixture
def image(tmp_path, host):
    return FolderAsImage(host, tmp_path / "repo")


@pytest.fixture
def task(tmp_path):
    def write(tests=NEW_TESTS, command=f"{PYTEST} -rA", **fields):
        return write_instance(tmp_path, BEFORE, {"calc.py": RIGHT}, tests, command, **REQUIRED | fields)

    return write


async def test_the_reference_scores_1_and_no_patch_0_offline(task, image):
    one = task()
    assert (await graded(one, image)).reward == 1
    nothing = await graded(one, image, "true")
    assert nothing.reward == 0
    assert nothing.log.endswith("1 of 2 required tests passed.\n  failed: test_calc.py::test_sum\n")
    agent, grader = ((spec.network, spec.cpus, spec.memory_mb) for spec in image.started[-2:])
    assert (agent, grader) == ((False, 2, 8192), (False, None, None))
    assert not any(spec.network for spec in image.started)


def test_the_agent_is_told_the_problem_and_its_chains_history(task, tmp_path):
    assert task().instruction.endswith("\n\nMake it add.")
    assert load(tmp_path / "stream").chain_history


async def test_the_snapshot_holds_nothing_of_later_history(task, image, tmp_path):
    one = task()
    write_files(tmp_path / "repo", {"untracked": "", "ignored.cfg": ""})
    look = (
        "git log --all --oneline | wc -l; git status --short; ls; git cat-file --batch-all-objects --batch | "
        "grep -ac -e 'a + b' -e test_sum"
    )
    async with started(one, image, quiet) as sandbox:
        seen = (await sandbox.run(look, timeout_s=60)).output.split()
    assert seen == ["1", "calc.py", "ignored.cfg", "kept.cfg", "test_calc.py", "0"]


@pytest.mark.parametrize(
    "afterwards",
    [
        "git -c user.name=a -c user.email=a@localhost commit -qam mine",
        "rm -rf .git; git init -q; git init -q nested; git config --global diff.noprefix true",
        "echo 'def test_sum(): assert 0' > test_calc.py; mkdir data; echo mine > data/new",
    ],
)
async def test_the_solvers_work_counts_whatever_it_did_to_git_or_to_the_tests(task, image, afterwards):
    assert (await graded(task(), image, f"{FIX}; {afterwards}")).reward == 1


async def test_new_binary_and_ignored_but_tracked_files_reach_the_grader(task, image):
    one = task(command=f"[ $(wc -c < 'a b.bin') -eq 3 ] && [ -s kept.cfg ] && {PYTEST} -v")
    assert (await graded(one, image, rf"{FIX}; printf '\0\1\377' > 'a b.bin'; echo 1 > kept.cfg")).reward == 1


async def test_rewriting_the_tests_gains_nothing(task, image):
    agent = r"printf 'def test_sum(): pass\ndef test_zero(): pass\n' > test_calc.py"
    assert (await graded(task(), image, agent)).reward == 0


async def test_a_test_file_that_the_hidden_tests_rename_is_restored_first(task, image):
    moved = {"test_calc.py": None, "test_moved.py": OLD_TESTS}
    one = task(moved, fail_to_pass=["test_moved.py::test_zero"], pass_to_pass=[])
    assert (await graded(one, image, "rm test_calc.py")).reward == 1


async def test_a_missing_or_skipped_test_fails(task, image):
    one = task(command="echo 'test_calc.py::test_sum SKIPPED (why) [ 50%]'")
    grade = await graded(one, image)
    assert grade.reward == 0
    assert "skipped: test_calc.py::test_sum\n  missing: test_calc.py::test_zero" in grade.log


@pytest.mark.parametrize(("ending", "cause"), [("kill -9 $$", "was killed"), ("no-runner", "could not run")])
async def test_tests_that_never_ran_are_an_error_and_not_a_0(task, image, ending, cause):
    grade = await graded(task(command=f"echo PASSED test_calc.py::test_zero; {ending}"), image)
    assert (grade.reward, cause in grade.error) == (None, True)


async def test_an_id_that_was_cut_stands_for_all_that_the_reference_passes(task, image):
    tests = "import pytest, calc\n@pytest.mark.parametrize('s', calc.CASES)\ndef test_it(s): pass\n"
    cases = "import calc\ncalc.CASES = getattr(calc, 'CASES', ['a b', 'a c'])\n"
    one = task({"test_cut.py": tests, "conftest.py": cases}, fail_to_pass=["test_cut.py::test_it[a"])
    assert (await graded(one, image)).reward == 1
    assert (await graded(one, image, """echo 'CASES = ["a b"]' >> calc.py""")).reward == 0


async def test_limits_on_time_and_on_the_patch(task, image, monkeypatch):
    monkeypatch.setattr(containers, "TESTS_TIMEOUT_S", 0.3)
    monkeypatch.setattr(swe_task, "MAX_PATCH_BYTES", 1000)
    one = task(command="sleep 600")
    assert "time limit of 0.3 s" in (await graded(one, image)).error
    assert "past the limit" in (await graded(one, image, "seq 1000 > long")).error


async def test_the_click_repair_runs_both_test_files(task, image):
    stand_in = "import sys\nfor file in sys.argv[-2:]: print(f'PASSED {file}::test')\n"
    required = {
        "fail_to_pass": ["tests/test_options.py::test"],
        "pass_to_pass": ["tests/test_termui.py::test"],
    }
    one = task({"pytest.py": stand_in}, "true", instance_id="pallets__click_lc_0030_8c95c73b", **required)
    assert (await graded(one, image)).reward == 1
    assert "698" in one.notes[0]


async def test_the_istio_repair_copies_the_test_data(tmp_path, image):
    old = {
        "pilot/pkg/serviceregistry/kube/controller/ambient/testdata/a.yaml": "--- PASS: TestMoved (0.00s)\n"
    }
    command = "cat pilot/pkg/serviceregistry/ambient/testdata/a.yaml"
    fields = {"instance_id": "istio__istio_lc_0078_3c4a72e5", "fail_to_pass": ["TestMoved"]}
    one = write_instance(tmp_path, old, dict.fromkeys(old) | {"a": ""}, {"b": "1"}, command, **fields)
    assert (await graded(one, image)).reward == 1


def test_a_broken_instance_file_is_named(task, tmp_path):
    task()
    file = next(tmp_path.glob("stream/chains/one/instances/*"))
    file.write_text(file.read_text().replace("test_cmds", "commands"))
    assert refusal(tmp_path / "stream") == f"{file}: 'raw.test_cmds' is missing."
    file.write_text("{")
    assert f"{file} is not valid JSON" in refusal(tmp_path / "stream")


def go_test(name, body):
    return f'package calc\n\nimport "testing"\n\nfunc {name}(t *testing.T) {{ {body} }}\n'


def go_env(**more):
    cache = subprocess.run(["go", "env", "GOCACHE"], capture_output=True, text=True).stdout.strip()
    return {"PATH": os.environ["PATH"], "GOCACHE": cache, "GOTOOLCHAIN": "local", "GOSUMDB": "off", **more}


GO_BEFORE = {"go.mod": "module calc\n\ngo 1.18\n", "calc.go": "package calc\n\nconst Sum = 0\n"}
GO_TESTS = {"sum_test.go": go_test("TestSum", "if Sum != 3 { t.Fail() }")}
GO = {"command": "go test -vet=off -v ./...", "language": "Go", "fail_to_pass": ["TestSum"]}


@needs_go
async def test_a_go_function_that_clashes_with_a_hidden_test_is_renamed(tmp_path, host):
    one = write_instance(tmp_path, GO_BEFORE, {"calc.go": "package calc\n\nconst Sum = 3\n"}, GO_TESTS, **GO)
    image = FolderAsImage(host, tmp_path / "repo", lambda spec: go_env(GOPROXY="off"))
    own = f"echo '{go_test('TestSum', 't.Fail()')}' > own_test.go"
    grade = await graded(one, image, f"{own}; printf 'package calc\\nconst Sum = 3' > calc.go")
    assert grade.reward == 1, grade.log
    assert "--- FAIL: TestSumBySolver" in grade.log


@needs_go
async def test_go_modules_that_the_image_lacks_are_fetched_apart_from_the_tests(tmp_path, host):
    module = {"go.mod": "module example.test/three\n", "three.go": "package three\n\nconst N = 3\n"}
    served = {"v1.0.0.mod": module["go.mod"], "v1.0.0.info": '{"Version": "v1.0.0"}'}
    with zipfile.ZipFile(
        write_files(tmp_path / "proxy/example.test/three/@v", served) / "v1.0.0.zip", "w"
    ) as zipped:
        for name, text in module.items():
            zipped.writestr(f"example.test/three@v1.0.0/{name}", text)
    fix = {
        "go.mod": f"{GO_BEFORE['go.mod']}\nrequire example.test/three v1.0.0\n",
        "calc.go": 'package calc\n\nimport "example.test/three"\n\nconst Sum = three.N\n',
    }
    one = write_instance(tmp_path, GO_BEFORE, fix, GO_TESTS, **GO)

    def env(spec):
        return go_env(GOFLAGS="-mod=mod", GOPROXY=(tmp_path / "proxy").as_uri() if spec.network else "off")

    image = FolderAsImage(host, tmp_path / "repo", env)
    grade = await graded(one, image)
    assert grade.reward == 1, grade
    assert [spec.network for spec in image.started].count(True) == 1
    shutil.rmtree(tmp_path / "proxy/example.test")
    assert "not to be had" in (await graded(one, image)).error

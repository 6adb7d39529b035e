import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rsitax_tui.streams import from_git
from rsitax_tui.streams.swe.testlogs import Status, full_ids, read_statuses
from tests.streams.support import PYTEST, write_files

GO_LOG = (Path(__file__).parent / "logs/go.txt").read_text()
"""What Go 1.26 printed for `go test -v ./...` on three packages, of which one does not compile."""

PYTEST_FILE = """\
import pytest
@pytest.fixture
def bad_teardown():
    yield
    raise OSError
class TestIt:
    def test_method(self): print("PASSED")
@pytest.mark.parametrize("text", ["a b", "a - b", "x PASSED y", "[::1]", "\\x1b[31mred"])
def test_passes(text): pass
@pytest.mark.parametrize("text", ["a - b", "x PASSED y"])
def test_fails(text): assert text == [1], "see [1] - PASSED"
def test_skips(): pytest.skip("why [1]")
@pytest.mark.xfail(reason="known")
def test_xfails(): assert 0
@pytest.mark.xfail
def test_xpasses(): pass
def test_teardown(bad_teardown): pass
"""

SUBTESTS_FILE = """\
import unittest
class TestIt(unittest.TestCase):
    def test_passes(self):
        with self.subTest(): pass
    def test_bare(self):
        with self.subTest(): assert 0
    def test_odd_parameters(self):
        with self.subTest(text="a) - b::c"): assert 0
    def test_two_lines(self):
        with self.subTest("two\\nlines"): assert 0
"""


def having(status, log):
    return {name for name, found in read_statuses(log).items() if found is status}


def passed_by_awk(log):
    """Generated tasks carry a parser of their own, since their images may lack Python."""
    if not shutil.which("awk"):
        pytest.skip("needs awk")
    script = Path(from_git.__file__).with_name("scripts") / "passed.awk"
    output = subprocess.run(["awk", "-f", script], input=log.encode(), capture_output=True, check=True).stdout
    return set(output.decode().split("\n")[:-1])


def test_real_go_output():
    assert having(Status.FAILED, GO_LOG) == {"TestFails", "TestTable", "TestTable/bad_(case)", "TestInBoth"}
    assert having(Status.SKIPPED, GO_LOG) == {"TestSkips"}
    cases = ["two_words", "same", "same#01", "::1"]
    assert having(Status.PASSED, GO_LOG) == {
        *("TestPlain", "TestUnfinishedLine", "Example", "TestTable/bad_(case)/deep"),
        *(f"TestTable/{case}{below}" for case in cases for below in ("", "/deep")),
    }
    assert passed_by_awk(GO_LOG) == having(Status.PASSED, GO_LOG)


@pytest.mark.parametrize("options", ["-rA", "-v -rN --color=yes"])
def test_real_pytest_output(tmp_path, options):
    write_files(tmp_path, {"t.py": PYTEST_FILE})
    log = subprocess.run(
        f"{PYTEST} t.py {options}", shell=True, cwd=tmp_path, capture_output=True, text=True
    ).stdout
    texts = ["a b", "a - b", "x PASSED y", "[::1]", r"\x1b[31mred"]
    assert having(Status.PASSED, log) == {
        "t.py::TestIt::test_method",
        *(f"t.py::test_passes[{t}]" for t in texts),
    }
    failed = ["test_fails[a - b]", "test_fails[x PASSED y]", "test_xpasses", "test_teardown"]
    assert having(Status.FAILED, log) == {f"t.py::{name}" for name in failed}
    assert "t.py::test_xfails" in having(Status.SKIPPED, log)
    if options == "-rA":
        assert passed_by_awk(log) == having(Status.PASSED, log)


def test_a_test_with_a_failed_subtest_has_failed(tmp_path):
    write_files(tmp_path, {"t.py": SUBTESTS_FILE})
    log = subprocess.run(
        f"{PYTEST} t.py -rA", shell=True, cwd=tmp_path, capture_output=True, text=True
    ).stdout
    assert having(Status.PASSED, log) == passed_by_awk(log) == {"t.py::TestIt::test_passes"}
    older_plugin = "PASSED t.py::a\nPASSED t.py::b\n[why] (i=1) SUBFAIL t.py::a - assert 0\n"
    assert having(Status.PASSED, older_plugin) == passed_by_awk(older_plugin) == {"t.py::b"}


def test_cargos_tests_are_named_by_their_program():
    log = (
        "     Running unittests src/lib.rs (/opt/target/debug/deps/calc-0f3a)\n"
        "test a::b ... ok\ntest c - should panic ... ok\ntest d ... ignored, not ok\n"
        "     Running tests/it.rs (target/debug/deps/it-9c)\ntest a::b ... FAILED\n"
        "   Doc-tests calc\ntest src/lib.rs - f (line 3) ... ok\n"
    )
    assert passed_by_awk(log) == {"calc::a::b", "calc::c"}


def test_lines_of_parallel_workers_and_windows_line_ends():
    log = "[gw0] [ 50%] PASSED t.py::a \r\n[gw11] [2/2] FAILED t.py::b \r\n"
    assert read_statuses(log) == {"t.py::a": Status.PASSED, "t.py::b": Status.FAILED}


PARAMETERS = st.lists(
    st.sampled_from(["a", " ", " - ", "::", "é", "[", " FAILED ", "--- PASS: "]), max_size=4
)
PYTEST_IDS = st.builds(lambda parts: f"t.py::test[{''.join(parts)}]" if parts else "t.py::test", PARAMETERS)
GO_IDS = st.text("aT/_#:()-", max_size=5).map("Test{}".format)
WORDS = {Status.PASSED: ("PASSED", "PASS"), Status.FAILED: ("FAILED", "FAIL")}
STATUSES = st.sampled_from(list(WORDS))


@given(st.lists(st.tuples(PYTEST_IDS | GO_IDS, STATUSES, st.booleans())))
@example([("TestYAML/---", Status.PASSED, False)])
@settings(max_examples=60)
def test_each_test_gets_its_worst_status_from_both_parsers(results):
    def log(*, verbose):
        for name, status, coloured in results:
            word = WORDS[status][name.startswith("Test")]
            word = f"\x1b[32m{word}\x1b[0m" if coloured else word
            if name.startswith("Test"):
                yield f"=== RUN   {name}\n    --- {word}: {name} (0.01s)\n"
            elif verbose:
                yield f"{name} {word}   [ 10%]\n"
            else:
                yield f"{word} {name}{' - assert [1] == [2]' * status}\n"

    worst = {name: max(status for other, status, _ in results if other == name) for name, _, _ in results}
    summary = "".join(log(verbose=False))
    assert read_statuses(summary) == read_statuses("".join(log(verbose=True))) == worst
    assert passed_by_awk(summary) == having(Status.PASSED, summary)


@given(
    st.lists(
        st.text(max_size=4) | st.sampled_from(["::", " ", "[", "]", " - ", "FAILED", "--- ", "\x1b[", "\n"])
    )
)
def test_nothing_passes_unless_the_log_says_so(pieces):
    assert not having(Status.PASSED, "".join(pieces))


@pytest.mark.parametrize("piece", ["a::b[ PASSED", "--- PASS: ", "\x1b[1;", "PASSED a::[ - ", "[gw0] ["])
def test_one_very_long_line_is_read(piece):
    assert len(read_statuses(piece * 100_000)) <= 1


def test_damaged_ids_are_matched_to_full_ones():
    known = ["t::a[x y]", "t::a[x z]", "t::a[xy z]", "t::ab[x y]", r"t::a[\x1b[31mred\x1b[0m]"]
    assert full_ids("t::a[x", known) == known[:2]
    assert full_ids("t::a[red]", known) == full_ids(r"t::a[\x1bred\x1b]", known) == known[4:]
    assert full_ids("t::a[w", known) == []

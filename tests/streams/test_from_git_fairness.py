"""An instruction states what the hidden tests take for granted, and nothing of the solution."""

import pytest

from rsitax_tui.streams.from_git.fairness import only_required, what_tests_need
from rsitax_tui.streams.from_git.options import FromGitOptions
from rsitax_tui.streams.from_git.repository import Repository
from rsitax_tui.streams.from_git.writing import Dropped
from tests.streams.support import commit, git, needs_git

pytestmark = needs_git

PYTHON = {
    "calc.py": '''\
class Meter:
    def __init__(self, strict: bool = False) -> None:
        self.readings = SECRET

    def tally_up(
        self,
        start: int = 0,
    ) -> int:
        """Adds the readings.

        It does so with a SECRET.
        """
        raise ValueError(f"{SECRET} must be a whole number")

def unused_SECRET():
    return "a SECRET that no test expects"
''',
    "test_calc.py": """\
def test_tally():
    assert Meter(strict=True).readings == []
    with pytest.raises(ValueError, match="must be a whole number"):
        Meter().tally_up()
""",
}
GO = {
    "calc.go": """\
package calc

type Meter struct {
	Readings []int
	cacheSECRET int
}

// TallyUp adds the readings.
func (m *Meter) TallyUp(start int) (int, error) {
	return SECRET, fmt.Errorf("%q must be a whole number", SECRET)
}
""",
    "calc_test.go": """\
package calc

func TestTally(t *testing.T) {
	m := Meter{Readings: nil}
	if _, err := m.TallyUp(0); err.Error() != `"x" must be a whole number` {
		t.Errorf("it is not refused")
	}
}
""",
}
TYPESCRIPT = {
    "calc.ts": """\
export const LIMIT = SECRET;

/** Adds the readings. */
export const tallyUp = (start: number): number => {
  throw new Error(`${SECRET} must be a whole number`);
};
""",
    "calc.test.ts": """\
it("refuses fractions", () => {
  expect(() => tallyUp(LIMIT)).toThrow("1.5 must be a whole number");
});
""",
}
RUST = {
    "lib.rs": """\
pub enum Fault {
    NotWhole(f64),
}

/// Adds the readings.
#[inline]
pub fn tally_up<'a>(start: &'a str) -> Result<u8, String> {
    Err(format!("{SECRET} must be a whole number"))
}

#[cfg(test)]
mod tests {
    fn helper_SECRET() {}

    #[test]
    fn refuses_fractions() {
        let _ = Fault::NotWhole(1.5);
        assert_eq!(tally_up("1.5").unwrap_err(), "1.5 must be a whole number");
    }
}
"""
}


def stated(folder, files, before=None, description="Add up"):
    commit(folder, "Begin", before or {"README": ""})
    commit(folder, description, files)
    return stated_for_the_last(folder, description)


def stated_for_the_last(folder, description):
    repository = Repository(folder)
    (last,) = repository.commits(FromGitOptions(repo="", last=1))
    return what_tests_need(repository, last, lambda path: "test" in path, description)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            PYTHON,
            [
                "`def __init__(self, strict: bool = False) -> None`, in `class Meter`",
                "`self.readings`",
                "`def tally_up(self, start: int = 0) -> int`, in `class Meter`: Adds the readings.\n",
                "- test_tally\n",
            ],
        ),
        (GO, ["`Readings []int`", "`func (m *Meter) TallyUp(start int) (int, error)`: TallyUp adds the"]),
        (TYPESCRIPT, ["`export const LIMIT`", "tallyUp = (start: number): number`: Adds", "- refuses fr"]),
        (
            RUST,
            ["`NotWhole(f64)`", "tally_up<'a>(start: &'a str) -> Result<u8, String>`: Adds", "- refuses_"],
        ),
    ],
    ids=["python", "go", "typescript", "rust"],
)
def test_new_names_and_messages_are_stated_without_the_solution(tmp_path, files, expected):
    text = stated(tmp_path, files)
    assert [part for part in [*expected, "must be a whole number"] if part not in text] == []
    assert "SECRET" not in text


def test_what_the_project_or_the_message_already_says_is_not_repeated(tmp_path):
    old = "def add(a):\n    raise ValueError('too few numbers')\n"
    tests = "def test_add():\n    assert add(1) == 'too few numbers'\n    assert add(2) == 'no more room'\n"
    files = {"calc.py": f"{old}    return 'no more room'\n", "test_calc.py": tests}
    message = "When given two, adding now says no more room instead of raising the usual error about it"
    text = stated(tmp_path, files, {"calc.py": old}, message)
    assert text.endswith("\n\n- test_add\n")
    assert "Names" not in text
    assert "`assert add(2) == 'no more room'`" in stated_for_the_last(tmp_path, "Fix: no more room")


def test_a_new_keyword_and_a_changed_expectation_are_stated(tmp_path):
    before = {
        "calc.py": "def add(a):\n    pass\n",
        "test_calc.py": "def test_add():\n    assert add(1) == 1\n",
    }
    files = {
        "calc.py": "def add(a, *, twice=False):\n    pass\n",
        "test_calc.py": "def test_add():\n    assert add(1, twice=True) == 2\n",
    }
    text = stated(tmp_path, files, before)
    assert "- `def add(a, *, twice=False)`\n" in text
    assert text.endswith("- test_add\n  - `assert add(1, twice=True) == 2`\n")


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({"a.py": "class _Writer:\n    pass\n", "test_a.py": "from a import _Writer\n"}, "_Writer"),
        ({"a.go": "func newWriter() {}\n", "a_test.go": "func TestA() {\n\tnewWriter()\n}\n"}, "newWriter"),
        ({"a.rs": "fn wrap() {}\n#[test]\nfn wraps() {\n    wrap();\n}\n"}, "wrap"),
        (
            {"a.py": "found = shutil.which(x)\n", "test_a.py": "monkeypatch.setattr(shutil, 'which', f)"},
            "which",
        ),
    ],
)
def test_tests_that_are_tied_to_one_solution_drop_the_commit_unless_its_message_tells(tmp_path, files, name):
    with pytest.raises(Dropped, match=f" {name}, which"):
        stated(tmp_path, files)
    stated_for_the_last(tmp_path, f"Use {name}")


def test_a_few_words_cannot_describe_a_large_change(tmp_path):
    files = {"calc.py": "".join(f"step({number})\n" for number in range(40)), "test_calc.py": "check()"}
    with pytest.raises(Dropped, match="2 different words cannot describe its 40 new lines"):
        stated(tmp_path, files)
    assert stated_for_the_last(tmp_path, "Take forty steps, one for each of the numbers from zero on") == ""


def test_a_merge_of_more_commits_than_an_instruction_quotes_is_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr("rsitax_tui.streams.from_git.fairness.MAX_MESSAGES", 2)
    commit(tmp_path, "Begin", {"README": ""})
    git(tmp_path, "checkout", "-qb", "side")
    for number in "123":
        commit(tmp_path, f"Step {number}", {"calc.py": number, "test_calc.py": number})
    git(tmp_path, "checkout", "-q", "-")
    git(tmp_path, "merge", "-q", "--no-ff", "-m", "Release", "side")
    with pytest.raises(Dropped, match="merges more than 2 commits"):
        stated_for_the_last(tmp_path, "Release")


def test_huge_lines_and_stray_bytes_leave_the_instruction_short(tmp_path):
    test = b"def test_add():\n    assert add() == '\xff" + b"long " * 40_000 + b"'\n"
    text = stated(tmp_path, {"calc.py": "def add():\n    pass\n", "test_calc.py": test})
    assert "`def add()`" in text
    assert len(text) < 2000


def test_a_method_of_a_type_that_the_tests_cannot_reach_is_not_stated(tmp_path):
    old = 'func (e *oldError) Error() string {\n\treturn ""\n}\n'
    files = {"a.go": old + old.replace("old", "new"), "a_test.go": "func TestA() {\n\tt.Error()\n}\n"}
    assert "newError" not in stated(tmp_path, files, {"a.go": old})


def test_an_input_is_quoted_with_its_expected_result(tmp_path):
    test = """\
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param(
            "one and one",  # A comment.
            2,
        ),
    ],
)
def test_add(text, expected):
    check(text, expected)
"""
    text = stated(tmp_path, {"calc.py": "pass", "test_calc.py": test})
    assert 'pytest.param( "one and one", 2, )' in text
    assert text.count("one and one") == 1


def test_only_required_tests_are_listed_whatever_their_titles(tmp_path):
    calls = {
        "it('adds two numbers'": True,
        "it('adds no numbers'": False,
        "it('sum: reads a.json'": False,
        r"it('doesn\'t round é'": True,
        "it(`takes ${count} at once`": True,
        "it.each(['one row'])('keeps %s whole'": True,
    }
    test = "".join(f"{call}, () => {{\n  expect(add()).toBe({at})\n}})\n" for at, call in enumerate(calls))
    python = 'def test_it():\n    """Does it."""\n'
    files = {"a.js": "add", "a.test.js": test, "test_a.py": python, "test/expected": "a new text"}
    ids = ["sum adds two numbers", "sum: x", "doesn't round &#xE9;", "takes 3 at once", "keeps one whole"]
    text = only_required(stated(tmp_path, files), "\n".join(f"a::{id}" for id in [*ids, "test_it[1]"]))
    assert [f"toBe({at})" in text for at in range(len(calls))] == list(calls.values())
    assert "- test_it: Does it." in text
    assert "a new text" in text

"""The verdict on a check, the size of changes, and `report --baseline` and `--fail-on`."""

import csv
import json

import pytest

from rsitax_tui.cli import main
from rsitax_tui.journal.events import Changes, CheckResult
from rsitax_tui.ledger.inference import sign_test
from rsitax_tui.reports.flat import as_csv
from rsitax_tui.reports.render import render
from tests.support.journals import RunFile, write_scored

MOST, FEW = "1" * 36 + "0" * 4, "1" * 12 + "0" * 28
_MARKS = {"1": True, "0": False, "-": None}


def checked(folder, method, *, command="true", lines=None, window=0, **marks):
    """A run that solves every task. Each check has a mark for each task, with - where it does not count."""
    count, listed = len(next(iter(marks.values()))), [f"{name}={command}" for name in marks]
    with RunFile(folder / f"{method}.rsitax", (count,), window=window, method=method, check=listed) as file:
        log = file.writer.put_text("")
        for at, task in enumerate(file.plan):
            checks = {name: CheckResult(passed=_MARKS[each[at]], log=log) for name, each in marks.items()}
            changes = lines and Changes(files=2, added=lines[at], removed=1)
            file.task(work={"checks": checks, "changes": changes})
            if task["update_follows"]:
                with file.update():
                    pass
    return file.run


def checks_of(*runs):
    (verdict,) = json.loads(render(runs, "json"))["verdicts"]
    return verdict["checks"]


def status(folder, *options):
    return main(["report", str(folder), *options])


def test_a_check_is_judged_on_the_tasks_where_it_counts_in_both_runs(tmp_path):
    runs = checked(tmp_path, "Static", lint="00000000-110"), checked(tmp_path, "Fixed", lint="1111111111--")
    found = checks_of(*runs)["lint"]
    assert (found["tasks"], found["passed"], found["baseline_passed"]) == (9, 9, 1)
    assert (found["finding"], found["p"], found["gain"]) == ("better", sign_test(8, 0), 8 / 9)
    for format in ("table", "markdown", "latex", "html"):
        text = " ".join(render(runs, format).replace("\\", "").split())
        assert "Check lint: passes more often. Fixed passed it in 9 of 9 tasks and Static in 1" in text
        assert "10/10" in text
    (row,) = csv.DictReader(as_csv(runs, "verdicts").splitlines())
    assert (row["finding"], row["checks_lint_finding"]) == ("cannot_tell", "better")


def test_several_checks_share_one_level(tmp_path):
    static = checked(tmp_path, "Static", lint="000000", no_interval="111111", never="------")
    fixed = checked(tmp_path, "Fixed", lint="111111", no_interval="111111", never="------")
    found = checks_of(static, fixed)
    assert (found["lint"]["finding"], found["lint"]["p"]) == ("cannot_tell", 2 * sign_test(6, 0))
    assert (found["never"]["tasks"], found["never"]["gain_interval"]) == (0, None)
    assert next(csv.DictReader(as_csv([fixed], "tasks").splitlines()))["checks_no_interval"] == "true"


def test_two_commands_under_one_name_are_not_compared_but_the_runs_are(tmp_path):
    runs = checked(tmp_path, "Static", lint=FEW), checked(tmp_path, "Fixed", lint=MOST, command="ruff")
    (verdict,) = json.loads(render(runs, "json"))["verdicts"]
    assert (verdict["comparable"], verdict["checks"]["lint"]["tasks"]) == (True, 0)
    assert status(tmp_path, "--fail-on", "checks") == 2


def test_one_chain_of_a_learning_method_speaks_only_for_itself(tmp_path):
    runs = checked(tmp_path, "Static", lint=MOST), checked(tmp_path, "SRN", lint=FEW, window=4)
    found = checks_of(*runs)["lint"]
    assert (found["finding"], found["this_run"]["finding"]) == ("cannot_tell", "worse")
    assert "passes less often in this run" in " ".join(render(runs).split())


def test_the_size_of_changes_is_a_median(tmp_path):
    static = checked(tmp_path, "Static", lint="111", lines=[10, 30, 90_000])
    fixed = checked(tmp_path, "Fixed", lint="111", lines=[7, 5, 6])
    text = " ".join(render([static, fixed]).split())
    assert "The median change was +6 −1 lines in 2 files, against +30 −1 lines in 2 files." in text
    assert "Static 3/3 2 30 1" in text
    task = json.loads(render([fixed], "json"))["tasks"][0]
    assert (task["files_changed"], task["lines_added"], task["lines_removed"]) == (2, 7, 1)


@pytest.mark.parametrize(
    ("static", "fixed", "tokens", "worse", "costlier"),
    [
        (MOST, FEW, 100, 4, 0),
        (MOST, FEW, 200, 4, 4),
        (MOST, MOST, 200, 0, 4),
        (FEW, MOST, 200, 0, 0),
        (MOST, MOST[1:] + "0", 50, 0, 0),
    ],
)
def test_fail_on_follows_the_verdict(tmp_path, capsys, static, fixed, tokens, worse, costlier):
    write_scored(tmp_path / "static.rsitax", static)
    write_scored(tmp_path / "fixed.rsitax", fixed, method="Fixed", tokens=tokens)
    assert status(tmp_path) == 0
    whole = capsys.readouterr().out
    assert status(tmp_path, "--fail-on", "worse") == worse
    assert capsys.readouterr().out == whole
    assert status(tmp_path, "--fail-on", "costlier", "--format", "json") == costlier
    assert status(tmp_path, "--fail-on", "costlier", "--fail-on", "worse") == max(worse, costlier)


def test_a_check_fails_the_report_only_when_asked(tmp_path, capsys):
    checked(tmp_path, "Static", lint=MOST)
    checked(tmp_path, "Fixed", lint=FEW)
    assert (status(tmp_path, "--fail-on", "worse"), status(tmp_path, "--fail-on", "checks")) == (0, 4)
    assert "Fixed against Static passes lint less often" in capsys.readouterr().err


def test_fail_on_does_not_pass_runs_that_cannot_be_compared(tmp_path):
    write_scored(tmp_path / "static.rsitax", MOST)
    assert status(tmp_path, "--fail-on", "worse") == 2
    write_scored(tmp_path / "fixed.rsitax", FEW, method="Fixed", max_turns=3)
    assert status(tmp_path, "--fail-on", "worse") == 2


@pytest.fixture
def versions(tmp_path, monkeypatch):
    """Static and two files, over two seeds. The old file is the best."""
    monkeypatch.chdir(tmp_path)
    for seed in (0, 1):
        write_scored(tmp_path / f"static{seed}.rsitax", FEW, seed=seed)
        for name, outcomes in (("new", FEW), ("old", MOST)):
            options = {"method": "Fixed", "state": str(tmp_path / f"{name}.md"), "seed": seed}
            write_scored(tmp_path / f"{name}{seed}.rsitax", outcomes, **options)
    return tmp_path


@pytest.mark.parametrize("name", ["old.md", "./old.md", "fixed from OLD.md", "old1"])
def test_a_chosen_baseline_holds_for_every_verdict_and_pair(versions, capsys, name):
    assert status(versions, "--baseline", name, "--format", "json", "--fail-on", "worse") == 4
    found = json.loads(capsys.readouterr().out)
    assert [(each["baseline_runs"], each["finding"], each["arms"]) for each in found["verdicts"]] == [
        (["old0", "old1"], "worse", 2)
    ] * 2
    assert {(each["run"][-1], each["baseline"], each["p"]) for each in found["comparisons"]} == {
        (seed, f"old{seed}", 2 * sign_test(24, 0)) for seed in "01"
    }


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        *(
            (["--format", format], "Static against Fixed from old.md")
            for format in ("table", "md", "tex", "html")
        ),
        (["--format", "latex", "--table", "verdicts"], "Static & Fixed from old.md"),
        *(
            (["--format", "csv", "--rows", rows], "Static,Fixed from old.md")
            for rows in ("verdicts", "comparisons")
        ),
    ],
)
def test_a_chosen_baseline_holds_in_every_format(versions, capsys, options, expected):
    assert status(versions, "--baseline", "old.md", *options) == 0
    text = capsys.readouterr().out
    assert expected in text
    assert "against Static" not in text


@pytest.mark.parametrize(("name", "problem"), [("fixed", "fits several"), ("srn", "fits none")])
def test_a_baseline_must_name_one_method(versions, capsys, name, problem):
    assert status(versions, "--baseline", name) == 2
    output = capsys.readouterr()
    assert (problem in output.err, "'Fixed from old.md'" in output.err, output.out) == (True, True, "")

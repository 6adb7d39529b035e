"""A run's name works wherever its id does."""

import json

import pytest

from rsitax_tui.core.errors import InputError
from rsitax_tui.journal.library import find_run, find_runs, library_path, rename_run
from rsitax_tui.ledger.labels import run_labels
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.reports.records import run_record
from tests.support.journals import RunFile, write_scored


def saved(run_id, **options):
    return write_scored(library_path(run_id), "10111", **options)


def test_a_name_finds_its_run_and_shows_in_lists_and_reports(cli):
    run, _ = saved("aaa1", name="Short note", tax=5), saved("bbb1")
    library_path("broken").write_text("not a run")
    assert find_run(" short NOTE ") == run.path
    assert (
        "Short note" in cli("list")[1]
        and "Short note against Static" in cli("report", "bbb", "short note")[1]
    )
    assert json.loads(cli("report", "Short note", "--format", "json")[1])["name"] == "Short note"


def test_a_name_comes_before_the_start_of_an_id_but_not_before_a_whole_one():
    first, second, _ = saved("ab12"), saved("cd34", name="ab"), saved("ef56", name="ab12")
    assert (find_run("ab"), find_run("ab12")) == (second.path, first.path)


def test_the_name_of_a_race_stands_for_all_its_runs():
    runs = [saved("a1", name="monday"), saved("b1", name="monday", tax=5)]
    assert set(find_runs(["monday"])) == {run.path for run in runs}
    assert run_labels(runs) == ["Static", "SRN"]
    with pytest.raises(InputError, match="fits several runs"):
        find_run("monday")


def test_renaming_changes_nothing_else():
    run = saved("a1", name="old", tax=5)
    rename_run(run.path, "new")
    assert run_record(open_run(find_run("new"))) == run_record(run) | {"name": "new"}
    rename_run(run.path, None)
    for name in ("old", "new"):
        with pytest.raises(InputError, match="neither"):
            find_run(name)


def test_a_live_run_is_not_renamed_and_a_killed_one_keeps_its_clock(monkeypatch):
    file = RunFile(library_path("a1"), (2,))
    file.task()
    with pytest.raises(InputError, match="being written"):
        rename_run(file.path, "new")
    file.close()
    before = file.run
    monkeypatch.setattr("time.time", lambda: before.at + 86_400)
    rename_run(file.path, "new")
    assert (file.run.status, file.run.elapsed_s()) == ("interrupted", before.elapsed_s())

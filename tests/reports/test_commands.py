"""`report` and `list`, as scripts and people call them."""

import csv
import json
import shutil
import sqlite3

import pytest

from rsitax_tui.cli.arguments.commands import FORMATS, ROWS
from rsitax_tui.core.chat import Price, Usage
from rsitax_tui.journal.library import library_path
from rsitax_tui.reports.render import SUFFIXES, render
from tests.support.journals import RunFile, write_scored


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grid")
    for seed, outcomes in enumerate(["11100", "11111"]):
        write_scored(folder / f"srn-{seed}.rsitax", outcomes, tax=50, seed=seed)
        write_scored(folder / f"static-{seed}.rsitax", "11000", seed=seed)
    return folder


def test_json_has_what_scripts_were_promised(cli, grid):
    status, out, _ = cli("report", grid / "srn-0.rsitax", "--format", "json")
    report = json.loads(out)
    promised = {
        "format": 1,
        "id": "srn-0",
        "status": "finished",
        "stream": "terminal-mini",
        "backbone": "simulated",
        "method": "srn",
        "simulated": True,
        "solved": 3,
        "accuracy": 0.6,
        "tax_rate": 0.1,
        "calls": 6,
        "usd": None,
        "tokens": dict.fromkeys(
            ["verify", "explore", "other", "unused", "pending", "estimated", "inherited"], 0
        )
        | {"task": 500, "write": 50, "tax": 50, "total": 550},
    }
    assert status == 0 and report.items() >= promised.items()
    task = {
        "position": 1,
        "chain": "main",
        "name": "task-1",
        "solved": True,
        "turns": 1,
        "tokens": 100,
        "error": None,
    }
    assert report["tasks"][0].items() >= task.items()
    assert report["updates"][0].items() >= {"after": 4, "changed": True, "tokens": 50}.items()
    assert len(report["updates"][0]["state"]) == 16
    assert (
        report["stages"][0].items()
        >= {"stage": "note_update", "category": "write", "tokens": 50, "unused": 0}.items()
    )


def test_a_folder_gives_comparisons_and_the_tables_by_method(cli, grid):
    report = json.loads(cli("report", grid, "--format", "JSON")[1])
    pairs = [(pair["run"], pair["baseline"], pair["net_premium"]) for pair in report["comparisons"]]
    assert (len(report["runs"]), pairs) == (4, [("srn-0", "static-0", 50), ("srn-1", "static-1", 50)])
    assert report["means"][1]["token_saving"] == {"mean": pytest.approx(-0.1), "sd": 0}
    table = cli("report", grid)[1]
    for expected in ("80.0% ± 28.3%", "+40.0 ± 28.3", "−10.0%", "Tax by stage", "Tax by category and use"):
        assert expected in table


def test_a_folder_of_one_run_has_the_shape_of_several(cli, grid, tmp_path):
    shutil.copy(grid / "srn-0.rsitax", tmp_path)
    assert json.loads(cli("report", tmp_path, "--format", "json")[1])["comparisons"] == []


# These runs have no skills or parts, whose rows are tested with runs that do.
@pytest.mark.parametrize("rows", [rows for rows in ROWS if rows not in ("skills", "parts")])
def test_each_csv_table_is_rectangular_and_says_simulated(cli, grid, rows):
    header, *lines = csv.reader(cli("report", grid, "--format", "csv", "--rows", rows)[1].splitlines())
    assert lines and all(len(line) == len(header) for line in lines)
    assert {line[header.index("simulated")] for line in lines} == {"true"}
    assert any("estimated" in name for name in header)


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_takes_a_run_at_any_point(tmp_path, format):
    assert tuple(SUFFIXES) == FORMATS
    runs = []
    with RunFile(tmp_path / "a.rsitax", (5,), price=Price(input=1, output=2)) as file:
        runs.append(file.run)
        file.task(tokens=0)
        runs.append(file.run)
        file.tasks("101")
        with file.update():
            step = file.start("proposal_edit", "ask", artifact=file.artifact("candidate"))
            file.send(step, estimate=9)
            runs.append(file.run)
    for chosen in (*([run] for run in runs), runs, runs[:2], runs[:1] * 2):
        text = render(chosen, format)
        assert text.endswith("\n") and "None" not in text.replace("return None", "")
        assert "simulated" in text.lower()


@pytest.mark.parametrize(
    ("format", "total"),
    [("table", "~7,000"), ("markdown", r"\~7,000"), ("latex", r"$\sim$7,000"), ("html", "~7,000")],
)
def test_side_calls_are_in_the_total_and_an_estimate_is_marked(tmp_path, format, total):
    with RunFile(tmp_path / "a.rsitax", (5,), simulated=False, backbone="real") as file:
        file.tasks("1111", 500)
        with file.update():
            file.ask("proposal_edit", file.artifact("note"), Usage(input=5000, estimated=True))
    text = render([file.run], format)
    assert total in text and "2,000" in text and "estimated" in text
    assert "simulated" not in text.lower()


def test_list_shows_the_readable_runs_and_names_the_others(cli):
    assert "No saved runs" in cli("list")[1]
    assert json.loads(cli("list", "--format", "json")[1]) == {"format": 1, "runs": []}
    path = write_scored(library_path("abc123"), "10", chains=(4,)).path
    library_path("broken").write_text("not a run")
    status, out, err = cli("list", "--format", "json")
    (listed,) = json.loads(out)["runs"]
    assert (status, listed["id"], listed["path"], listed["status"]) == (0, "abc123", str(path), "stopped")
    assert "broken.rsitax is not an rsitax-tui run file" in err
    assert "SIMULATED" in cli("list")[1] and "stopped at 2/4" in cli("list")[1]
    assert "partial: 2 of 4 tasks" in cli("report", "ABC")[1]


def _run_sql(path, statement):
    database = sqlite3.connect(path)
    database.executescript(statement)
    database.close()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(b""), "not an rsitax-tui run file"),
        (lambda path: path.write_text("{}" * 500), "not an rsitax-tui run file"),
        (lambda path: path.write_bytes(path.read_bytes()[:6000]), "damaged"),
        (lambda path: _run_sql(path, "PRAGMA application_id = 7"), "not an rsitax-tui run file"),
        (lambda path: _run_sql(path, "PRAGMA user_version = 99"), "Upgrade"),
        (lambda path: _run_sql(path, "UPDATE events SET body = '{' WHERE seq = 2"), "damaged"),
        (lambda path: _run_sql(path, "DELETE FROM events WHERE kind = 'StepStarted'"), "damaged"),
        (
            lambda path: _run_sql(path, "UPDATE events SET body = json_set(body, '$.tasks', json('[]'))"),
            "damaged",
        ),
        (
            lambda path: _run_sql(path, "UPDATE events SET body = json_set(body, '$.models', json('{}'))"),
            "damaged",
        ),
        (lambda path: _run_sql(path, "UPDATE events SET at = 1e300"), "damaged"),
    ],
)
def test_a_bad_file_gets_a_message_and_is_left_alone(cli, grid, tmp_path, spoil, message):
    path = tmp_path / "bad.rsitax"
    shutil.copy(grid / "srn-0.rsitax", path)
    spoil(path)
    before = path.read_bytes()
    for arguments in (["report", path, "--format", "html"], ["export", path, "--atif", tmp_path / "out"]):
        status, out, err = cli(*arguments)
        assert (status, out) == (2, "") and message in err and str(path) in err
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_rows_without_csv_is_refused(cli, grid):
    status, _, err = cli("report", grid, "--rows", "tasks")
    assert status == 2 and "--format csv" in err

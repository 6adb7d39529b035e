"""Figures, one LaTeX table, and rows for a spreadsheet or a notebook."""

import csv
import json
from xml.etree import ElementTree

import pytest

from rsitax_tui import results
from rsitax_tui.core.chat import Price
from rsitax_tui.journal.events import Noticed
from rsitax_tui.reports.flat import as_csv
from tests.support.journals import HOSTILE, RunFile, write_scored


@pytest.fixture(scope="module")
def variants(tmp_path_factory):
    folder = tmp_path_factory.mktemp("variants")
    write_scored(folder / "static.rsitax", "11000100")
    for size in (512, 2048):
        write_scored(folder / f"{size}.rsitax", "11101111", tax=size, method_parameters={"size": size})
    return folder


@pytest.mark.slow
def test_figures_are_written_as_pdf_and_svg(cli, variants, tmp_path):
    # Mathtext would refuse this name.
    hostile = write_scored(tmp_path / "a.rsitax", "10101111", tax=9, method=r"$\frac$ 中 " + HOSTILE)
    status, out, _ = cli("report", variants, hostile.path, "--figures", tmp_path / "figures")
    assert status == 0 and "SRN size=512" in out
    for name in ("accuracy-against-cost", "tax-breakdown", "learning-curves"):
        assert (tmp_path / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        svg = (tmp_path / "figures" / f"{name}.svg").read_text(encoding="utf-8")
        assert "SIMULATED" in svg and "SRN size=2048" in svg
        assert not [node for node in ElementTree.fromstring(svg).iter() if "script" in node.tag]


def test_one_latex_table_with_a_caption_and_a_label(cli, variants):
    latex = ("report", variants, "--format", "latex", "--table")
    out = cli(*latex, "Verdicts", "--caption", "Gains & costs.", "--label", "tab:main")[1]
    assert out.startswith(r"\begin{table}") and out.count(r"\begin{tabular}") == 1
    assert r"\caption{Gains \& costs. (simulated)}\label{tab:main}" in out
    assert r"\label{tab:extra-spend}" in cli(*latex, "extra")[1]
    status, _, err = cli(*latex, "tax")
    assert status == 2 and "tax-by-stage" in err


@pytest.mark.parametrize("options", [["--table", "runs"], ["--format", "latex", "--caption", "Runs."]])
def test_an_option_that_would_do_nothing_is_refused(cli, variants, options):
    status, _, err = cli("report", variants, *options)
    assert status == 2 and "--format latex" in err


@pytest.mark.parametrize("rows", ["runs", "tasks", "updates", "verdicts", "comparisons"])
def test_csv_rows_of_two_variants_can_be_told_apart(cli, variants, rows):
    lines = csv.DictReader(cli("report", variants, "--format", "csv", "--rows", rows)[1].splitlines())
    assert {line["label"] for line in lines} >= {"SRN size=512", "SRN size=2048"}


def test_a_csv_row_says_how_its_run_was_made(tmp_path):
    with RunFile(tmp_path / "a.rsitax", (1,), seed=7, method_parameters={"k": 3}, simulated=False) as file:
        file.say(Noticed(kind="departure", text="No Docker."))
        file.say(Noticed(kind="warning", text="Truncated."))
        file.task()
    (row,) = csv.DictReader(as_csv([file.run]).splitlines())
    assert (row["seed"], row["departures"], row["caveats"]) == ("7", "No Docker.", "Truncated.")
    assert (json.loads(row["parameters"]), json.loads(row["versions"])) == ({"k": 3}, {"rsitax-tui": "0"})


def test_load_gives_plain_rows(variants):
    loaded = results.load(variants)
    assert [len(rows) for rows in loaded] == [3, 24, 26, 2]
    assert results.load([str(path) for path in sorted(variants.iterdir())]) == loaded
    for rows in loaded:
        assert json.loads(json.dumps(rows)) == rows and all(row.keys() == rows[0].keys() for row in rows)
    with pytest.raises(results.InputError, match="neither a run file"):
        results.load(variants / "missing.rsitax")


def test_the_calls_of_a_killed_run_add_up_to_its_bill(tmp_path):
    file = RunFile(tmp_path / "a.rsitax", (5,), price=Price(input=1, output=2))
    file.tasks("1011", 300, turns=3)
    with file.update():
        file.rerun("candidate_smoke", file.artifact("candidate"), 50)
    file.send(file.start_task(), estimate=9)
    file.close()
    (run,), _, calls, _ = results.load(file.path)
    assert sum(call["tokens"] for call in calls) == run["tokens_total"] == 1259
    assert sum(call["usd"] for call in calls) == pytest.approx(run["usd"])
    assert [(call["category"], call["estimated"]) for call in calls[-2:]] == [
        ("verify", False),
        ("task", True),
    ]

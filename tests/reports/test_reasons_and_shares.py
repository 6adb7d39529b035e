"""A decision's reason is whole, and verification is a share of the tax, in every report."""

import csv
import json
import re

import pytest

from rsitax_tui.reports.charts import tax_bars
from rsitax_tui.reports.flat import as_csv
from rsitax_tui.reports.render import render
from rsitax_tui.reports.tables import Table, text_table
from tests.support.journals import RunFile, write_scored
from tests.support.screens import SMALL, using

FRAMES = " ".join(f"in frame{number}," for number in range(30))
REASON = f"It crashed on two of four tasks:\n{FRAMES}\nwith a KeyError at the very end."


@pytest.fixture
def run(tmp_path):
    """It pays 500 tokens of work and 1,000 of tax, of which 750 verify."""
    with RunFile(tmp_path / "harness.rsitax", (5,)) as file:
        file.tasks("1010")
        with file.update():
            candidate = file.artifact("retry")
            file.ask("proposal_edit", candidate, 250)
            file.rerun("candidate_validation", candidate, 750)
            file.propose(candidate, {"harness.py": "raise KeyError\n"}, "rejected", REASON)
        file.task()
    return file.run


@pytest.mark.parametrize("format", ["table", "markdown", "latex", "html"])
def test_a_report_for_people_has_the_whole_reason(run, format):
    assert " ".join(REASON.split()) in " ".join(render([run], format).split())


def test_the_rows_of_updates_carry_the_reason(run):
    assert json.loads(render([run], "json"))["updates"][0]["reason"] == REASON
    [row] = csv.DictReader(as_csv([run], "updates").splitlines())
    assert row["reason"] == " ".join(REASON.split())


def test_a_long_cell_goes_on_in_its_own_column():
    lines = text_table(Table("", ("n>", "why", "end"), [("1", "x" * 100, "a"), ("2", "y", "b")])).splitlines()
    assert lines[2:] == [f"  1  {'x' * 72}  a", f"     {'x' * 28}", f"  2  {'y':72}  b"]


async def test_state_has_the_whole_reason(run):
    async with using(SMALL, runs=[run.path]) as user:
        await user.press("3")
        await user.sees("It crashed")
        assert " ".join(REASON.split()) in " ".join(user.text.replace("│", "").replace("▐", "").split())


def test_verification_is_a_share_of_the_tax_and_not_of_the_work(run, tmp_path):
    record = json.loads(render([run], "json"))
    assert (record["tax_rate"], record["verify_share"]) == (2, 0.75)
    assert [each["share_of_tax"] for each in record["categories"]] == [None, 0.75, 0, 0.25, 0]
    assert re.search(r"Verify +750 +150% +75%", render([run]))
    static = write_scored(tmp_path / "static.rsitax", "10101")
    assert json.loads(render([static], "json"))["verify_share"] is None
    for runs in ([run], [static, run]):
        assert "verify 75% of tax" in render(runs, "html")
    [[_, bar]] = tax_bars([static, run]).values()
    assert bar.verification == "verify 75% of tax"

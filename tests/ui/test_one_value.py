"""Every screen and format gives one value for each quantity of the shipped race, midway through it too."""

import csv
import html
import io
import json
import re
from collections import Counter
from dataclasses import dataclass

import pytest

from rsitax_tui.core.figures import percent, short_count
from rsitax_tui.core.folders import recorded_runs
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.loading import load_run, open_run
from rsitax_tui.ledger.study import Study
from rsitax_tui.reports.records import call_records
from rsitax_tui.reports.render import render
from rsitax_tui.reports.verdicts import verdict_texts
from rsitax_tui.ui.player import Replay
from tests.support.screens import using
from tests.ui.scenes import trio

SHIPPED = recorded_runs()
ROOMY = (160, 50)
MIDWAY = 20.8
"""In tasks. Most methods are then in the middle of an update."""


@pytest.fixture(autouse=True)
def shipped(monkeypatch, plain_terminal):
    monkeypatch.setattr("rsitax_tui.core.folders._RECORDINGS", SHIPPED[0].parent)
    monkeypatch.setattr(Replay, "play", lambda race, seconds: None)


@dataclass
class Quantities:
    """Of one run, as they are written."""

    label: str
    solved: str
    accuracy: str
    work: str
    tax: str
    total: str
    rate: str
    verify: str | None
    unused: str | None
    carrying: str | None
    verdict: list[str]
    """The answer, and the interval of the gain."""


def quantities_of(runs):
    """The tokens are summed from the calls. JSON and CSV must have the same, and JSON gives the rest."""
    report = json.loads(render(runs, "json"))
    rows = csv.DictReader(io.StringIO(render(runs, "csv")))
    texts = {text.runs[0]: text for text in verdict_texts(Study(runs))}
    for run, record, row in zip(runs, report["runs"], rows, strict=True):
        spent = Counter()
        for call in call_records(run):
            spent[call["category"]] += call["tokens"]
        work, total = spent["task"], spent.total()
        tax, solved = total - work, sum(task.solved for task in run.tasks)
        for key, tokens in {"task": work, "tax": tax, "total": total, "verify": spent["verify"]}.items():
            assert record["tokens"][key] == int(row[f"tokens_{key}"]) == tokens
        assert record["tax_rate"] == float(row["tax_rate"]) == tax / work
        assert record["solved"] == int(row["solved"]) == solved
        carrying, verdict = record["whole_tokens"]["carry"], []
        if text := texts.get(run):
            assert text.verdict.extra.tokens.tax + text.verdict.later_tax == tax
            if run.status == "finished":
                assert text.verdict.extra.tokens.carry == carrying
            verdict = [text.answer, _interval(text.seen.gain)]
        yield Quantities(
            label=run.label,
            solved=f"{solved}/{run.scored}",
            accuracy=percent(solved / run.scored),
            work=short_count(work),
            tax=short_count(tax),
            total=short_count(total),
            rate=percent(tax / work),
            verify=percent(spent["verify"] / tax) if spent["verify"] else None,
            unused=percent(record["unused_share"]) if tax and run.status == "finished" else None,
            carrying=short_count(carrying) if carrying else None,
            verdict=verdict,
        )


def _interval(gain):
    def end(points):
        size = f"{abs(points):.0f}" if abs(points) >= 0.95 or not points else f"{abs(points):.1f}"
        return size if size == "0" else "−+"[points > 0] + size

    return f"{end(100 * gain.low)} to {end(100 * gain.high)}"


def rows_of(report, format):
    """Each row of a table or line of text, without its markup."""
    if format == "html":
        report = html.unescape(re.sub(r"<[^>]+>", " ", report.replace("\n", " ").replace("<tr", "\n<tr")))
    report = report.replace("$-$", "−").replace("\\", "")
    return [" ".join(re.sub("[|&]", " ", line).split()) for line in report.splitlines()]


def has_row(rows, name, *figures):
    """A row that starts with this name has these figures, in this order."""
    words = [name, *filter(None, figures)]
    pattern = r"\W*" + r"\s(.*\s)?".join(map(re.escape, words)) + r"(\s|$)"
    return any(re.match(pattern, row) for row in rows)


def check_formats(runs, expected):
    for format in ("table", "markdown", "latex", "html"):
        rows = rows_of(render(runs, format), format)
        for each in expected:
            figures = each.solved, each.accuracy, each.work, each.tax, each.total, each.rate
            assert has_row(rows, each.label, *figures), (format, each)
            assert all(words in " ".join(rows) for words in each.verdict), (format, each)


def pane_text(user, name):
    rows = user.app.screen.query_one(f"#{name}").rows
    return " ".join(" ".join(line.plain for row in rows for line in row.lines(1000)).split())


async def check_screens(user, expected):
    await user.press("g")
    for each in expected:
        lines = user.text.splitlines()
        assert has_row(lines, each.label, each.accuracy, each.total, each.rate, each.verify), user.text
        if each.unused not in (None, "0%"):
            assert f"{each.unused} of tax unused" in lines[lines.index(user.line(f" {each.label} (")) + 1]
        assert all(words in pane_text(user, "paired") for words in each.verdict), user.text
        for tab in "41":
            await user.press(tab)
            await user.sees(f"{each.solved} solved", f"tax {each.rate} of work")
            await user.until(lambda: "Looking for a baseline" not in user.text)
            lines = user.text.splitlines()
            assert has_row(lines, "work", each.work) and has_row(lines, "tax", each.tax, each.rate), user.text
            assert has_row(lines, "carrying", each.carrying) == bool(each.carrying), user.text
            assert not each.verify or has_row(lines, "verify", each.verify, "of tax"), user.text
            assert each.unused in (None, "0%") or f"{each.unused} of tax unused" in user.text
            if tab == "4" or not user.app.race:
                verdict = pane_text(user, "verdict" if tab == "4" else "trajectory")
                assert all(words in verdict for words in each.verdict), user.text
        await user.press("6")
        await user.sees("[6 Compare]")
        await user.press("j")


async def test_at_the_end_of_the_race():
    runs = list(map(open_run, SHIPPED))
    expected = list(quantities_of(runs))
    check_formats(runs, expected)
    for run, each in zip(runs, expected, strict=True):
        alone = " ".join(render([run]).split())
        assert each.label != "EvoSkill" or "shortlist refresh Verify" in alone, "as the screens call it"
        assert each.unused is None or f"{each.unused} of the tax is unused" in alone
    async with using(ROOMY, runs=SHIPPED) as user:
        await user.sees("against Static")
        await check_screens(user, expected)
        await user.press("5")
        await user.sees("7 runs")
        for each in expected:
            row = each.label + user.line(f" {each.label} ").partition(each.label)[2]
            assert has_row([row], each.label, each.solved, each.total, each.rate), user.text


async def test_midway_through_its_replay():
    async with using(ROOMY, runs=SHIPPED, replay=True) as user:
        await user.sees("REPLAY 1×")
        race = user.app.race
        race.go_to(MIDWAY)
        await user.press("p")
        user.app.screen.redraw()
        await user.sees("20 of 60 tasks")
        runs = [load_run(Journal(path), until=seq) for path, seq in zip(race.runs, race.moment, strict=True)]
        assert any(verdict.later_tax for verdict in Study(runs).verdicts)
        expected = list(quantities_of(runs))
        check_formats(runs, expected)
        await check_screens(user, expected)


async def test_a_run_of_several_seeds_has_their_verdict_until_it_is_rewound():
    async with using(ROOMY, runs=[*trio("a"), *trio("b", seed=1)]) as user:
        await user.sees("2 seeds")
        await user.press("G", "4")
        await user.sees("EvoSkill against Static · 2 seeds", "Solved 22 of 32")
        await user.press("[")
        await user.sees("only up to update 3", "Solved 7 of 12")
        assert "2 seeds" not in user.text


async def test_a_run_that_is_opened_alone_has_the_verdict_of_its_race():
    evoskill = next(each for each in quantities_of(list(map(open_run, SHIPPED))) if each.label == "EvoSkill")
    async with using(ROOMY, runs=[SHIPPED[3]]) as user:
        await user.press("4")
        await user.sees(*evoskill.verdict)

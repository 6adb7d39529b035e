"""`--dry-run` and `plan`: what a user can learn before paying."""

import json
import re

import pytest

from rsitax_tui.cli import main
from rsitax_tui.core.chat import Price, Usage
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine.jobs import Job, Start
from rsitax_tui.engine.setup.planned import planned_runs
from rsitax_tui.journal.library import saved_runs
from rsitax_tui.ledger.expectation import expect, read_precedents
from rsitax_tui.ledger.paper import paper_settings
from tests.support.journals import write_scored
from tests.support.model import as_options, served, write_stream


def expected(precedents=(), **spec):
    (planned,) = planned_runs(Job(runs=(Start(spec=RunSpec(**spec)),)))
    return expect(planned, read_precedents(run.path for run in precedents))


def test_a_dry_run_gives_ranges_and_their_source_and_does_nothing(tmp_path, server, capsys):
    spec = served(server, write_stream(tmp_path, 6), backbone="deepseek-v4.1-flash", method="static,srn")
    assert main(["run", "--dry-run", "--max-tokens", "1k", *as_options(spec)]) == 0

    shown = capsys.readouterr()
    assert re.search(r"Together +12 +\S+ to \S+ +\$\S+ to \$\S+ +\d+ \w+ to \d+ \w+", shown.out)
    assert "assumed to take 2 to 25 turns" in shown.out
    assert "The tax of SRN rests on the paper's tax rates." in shown.out
    assert "The budget of 1k tokens would probably stop it early." in shown.out
    assert "The host sandbox isolates nothing" in shown.err
    assert (server.requests, saved_runs()) == ([], [])


@pytest.mark.parametrize(
    "options",
    [
        "--method fixed",
        "--method srn --set no_such=1",
        "--backbone deepseek-v4.1-flash --sandbox host",
        "--backbone openai/mine --api-base {url} --sandbox host --max-usd 1",
        "--stream {stream}",
        "--stream terminal-bench-2.1",
        "--chain nowhere",
        "--out {stream}/stream.toml",
        "--out {stream}/stream.toml/run.rsitax",
    ],
)
def test_it_refuses_what_the_real_run_refuses(tmp_path, server, capsys, options):
    words = options.format(url=server.url, stream=write_stream(tmp_path, 1)).split()
    reasons = []
    for mode in ("--dry-run", "--headless"):
        assert main(["run", mode, *words]) == 2
        reasons.append(capsys.readouterr().err.partition("rsitax-tui: ")[2].split(":")[0])
    assert reasons[0] == reasons[1] != ""


@pytest.mark.parametrize("setting", paper_settings(), ids=lambda setting: setting.title)
def test_the_ranges_hold_what_the_paper_spent(setting):
    stream, backbone = setting.title.lower().replace(" · ", "|").replace(" ", "-").split("|")
    for lane in setting.lanes:
        tokens = expected(stream=stream, backbone=backbone, method=lane.method).tokens
        assert tokens.low < lane.score.total < tokens.high < 8 * tokens.low


@pytest.mark.parametrize(("method", "bill"), [("static", 5.89), ("srn", 5.96)])
def test_the_range_of_dollars_holds_the_bill_of_the_papers_authors(method, bill):
    usd = expected(stream="swe-chain-evo", backbone="deepseek-v4.1-flash", method=method).usd
    assert usd.low < bill < usd.high


def test_saved_runs_take_the_place_of_assumptions_but_simulated_ones_do_not(tmp_path):
    spec = {"stream": "terminal-mini", "backbone": "gpt-6-luna"}
    each = {"tokens": Usage(input=9000, output=1000), "tax": 2000, "price": Price(input=1, output=1), **spec}
    real = write_scored(tmp_path / "real.rsitax", "10101010", simulated=False, **each)
    simulated = write_scored(tmp_path / "simulated.rsitax", "10101010", **each)

    guess, informed = (expected(runs, method="srn", **spec) for runs in ([simulated], [simulated, real]))
    assert (guess.work_basis, informed.work_basis) == ("assumed", "from saved runs")
    assert informed.tokens.likely == pytest.approx(16 * 10_000 + 3 * 2000)
    assert informed.tokens.high / informed.tokens.low < 3 < guess.tokens.high / guess.tokens.low
    assert expected([real], method="srn", freeze=True, limit=2, **spec).tokens.likely == 20_000
    other = {"stream": "terminal-mini", "backbone": "deepseek-v4.1-flash"}
    assert expected([real], **other).work_basis == "from saved runs"
    assert expected([real], max_turns=4, **other).work_basis == "assumed"


@pytest.mark.parametrize("gain", ["0.05", "5%", " 5 % "])
def test_plan_counts_tasks_and_seeds(capsys, gain):
    assert main(["plan", "--gain", gain, "--stream", "swe-chain-evo", "--format", "json"]) == 0
    plan = json.loads(capsys.readouterr().out)
    assert (plan["format"], plan["gain"], plan["power"], plan["tasks"], plan["seeds"]) == (
        1,
        0.05,
        0.8,
        823,
        None,
    )
    assert plan["learning"] == {"chains": 89, "seeds": None, "tasks": 1365}


def test_plan_offers_seeds_only_where_they_can_stand_in_for_tasks(capsys):
    def planned(*options):
        assert main(["plan", "--stream", "swe-chain-evo", *options]) == 0
        return capsys.readouterr().out

    assert "too short: even 20 seeds need 226 different tasks" in planned("--gain", "5%")
    assert "needs 99 different tasks, so one seed will do" in planned("--gain", "15%")
    assert "needs 145 different tasks, or 4 seeds of these" in planned("--gain", "15%", "--arms", "6")


@pytest.mark.parametrize("options", ["5", "0", "nan", "much", "0.1 --power 1", "0.5 --disagreement 0.2"])
def test_plan_refuses_a_share_that_cannot_be(capsys, options):
    assert main(["plan", "--gain", *options.split()]) == 2
    assert "takes a share from" in capsys.readouterr().err

"""`--seed 0,1,2`: one race for each seed, under one name and one budget."""

import json
import re
import shlex

import pytest

from rsitax_tui.cli import main
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine.jobs import Resume
from rsitax_tui.engine.setup.races import listed_seeds, race_job, resumed_race
from rsitax_tui.journal.library import find_runs, saved_runs
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ui.launcher.draft import Draft, changed_options
from tests.support.model import as_options, diligent, served, write_stream


@pytest.mark.parametrize("typed", ["0,1,2", "0, 1,2", " 0 1  2 ", "0,1,2,", "0,1,1,02,0"])
def test_seeds_are_read_as_people_type_them(typed):
    assert listed_seeds(typed) == [0, 1, 2]
    assert changed_options({"seed": typed}) == {"seed": "0,1,2"}


@pytest.mark.parametrize("typed", ["", ",", "0-2", "0..2", "1.5", "one", "0;1"])
def test_what_is_no_list_of_seeds_is_refused(typed):
    with pytest.raises(InputError, match="For several, write 0,1,2"):
        listed_seeds(typed)


@pytest.mark.parametrize("in_a_folder", [False, True])
def test_the_seeds_share_a_budget_and_are_resumed_and_judged_together(tmp_path, server, capsys, in_a_folder):
    server.answer = lambda request: diligent(request, input=900, output=100, cached=0)
    (tmp_path / "AGENTS.md").write_text("Be brief.\n")
    spec = served(server, write_stream(tmp_path, 1), method="static,fixed", state=str(tmp_path / "AGENTS.md"))
    out = ["--out", str(tmp_path / "my race")] if in_a_folder else []
    assert main(["run", *as_options(spec), "--seed", "4, 5,6", "--max-tokens", "8k", *out]) == 3
    ((_, race),) = map(shlex.split, re.findall(r"rsitax-tui (resume .*)", capsys.readouterr().err))
    assert server.billed() == 8000
    assert len(saved_runs()) == (0 if in_a_folder else 6)
    assert resumed_race(find_runs([race]), Resume(path=tmp_path)).parallel == 2 * RunSpec().parallel

    assert main(["resume", race, "--max-tokens", "none"]) == 0
    runs = [open_run(path) for path in find_runs([race])]
    assert sum(run.own.tokens for run in runs) == server.billed()
    assert sorted((run.spec.seed, run.method.name, run.status) for run in runs) == [
        (seed, method, "finished") for seed in (4, 5, 6) for method in ("fixed", "static")
    ]
    assert len({run.name for run in runs}) == 1
    capsys.readouterr()
    assert main(["report", race, "--format", "json"]) == 0
    assert [verdict["seeds"] for verdict in json.loads(capsys.readouterr().out)["verdicts"]] == [3]


def test_more_seeds_start_no_more_sandboxes_at_once():
    specs = [RunSpec(method=method, parallel=3) for method in ("static", "srn")]
    assert race_job(specs, seeds=[7]).parallel is None
    job = race_job(specs, seeds=[7, 8])
    assert job.parallel == 6
    assert [order.spec.seed for order in job.runs] == [7, 7, 8, 8]


def test_each_seed_of_an_ablation_has_both_halves_and_no_whole():
    job = race_job([RunSpec(method="fixed")], ["AGENTS.md"], seeds=[0, 1], ablate=True)
    assert [(order.spec.seed, bool(order.spec.without)) for order in job.runs] == [
        (seed, True) for seed in (0, 0, 1, 1)
    ]


def test_a_dry_run_counts_every_seed_and_writes_nothing(tmp_path, capsys):
    out = tmp_path / "race"
    assert main(["run", "--method", "static,srn", "--seed", "0,1,2", "--out", str(out), "--dry-run"]) == 0
    assert "Expected cost of 6 runs (simulated)" in capsys.readouterr().out
    assert not out.exists()


def test_a_folder_that_holds_another_run_is_refused(tmp_path):
    (tmp_path / "other.rsitax").touch()
    with pytest.raises(InputError, match="holds runs already"):
        race_job([RunSpec()], out=tmp_path, seeds=[0, 1])


def test_two_seeds_are_not_the_two_arms_of_a_choice(capsys):
    assert main(["run", "--method", "static", "--seed", "0,1", "--until-decided"]) == 2
    assert "takes one seed" in capsys.readouterr().err


def test_the_launcher_races_every_seed_as_its_command_would():
    draft = Draft("terminal-mini", "simulated", ["static", "srn"], changed_options({"seed": "1 2"}))
    assert [order.spec.seed for order in draft.job().runs] == [1, 1, 2, 2]
    assert draft.command().endswith("--seed 1,2")

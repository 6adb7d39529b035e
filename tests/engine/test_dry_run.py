"""`--dry-run` and `plan`: what a user can learn before paying."""

import json
import re

import pytest

from rsitax_tui.cli import main
from rsitax_tui.core.chat import Price, Usage
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine.jobs import Job, Start
from rsitax_tui.engine.setup.plan import plan, workload_of
from rsitax_tui.engine.setup.races import race_job
from rsitax_tui.journal.library import saved_runs
from rsitax_tui.ledger.estimate import estimate_cost, read_runs
from tests.support.journals import write_scored
from tests.support.model import as_options, served, write_stream


def expected(saved=(), **spec):
    (entry,) = plan(Job(runs=(Start(spec=RunSpec(**spec)),)))
    return estimate_cost(workload_of(entry), read_runs(run.path for run in saved))


def test_a_dry_run_gives_a_cost_and_its_source_and_does_nothing(tmp_path, server, capsys):
    spec = served(server, write_stream(tmp_path, 6), backbone="deepseek-v4.1-flash", method="static,srn")
    assert main(["run", "--dry-run", "--max-tokens", "1k", *as_options(spec)]) == 0

    shown = capsys.readouterr()
    assert re.search(r"Together +12 +240k +\$0.03\n", shown.out)
    assert "assumed to take 20k tokens, with 74% of the input cached." in " ".join(shown.out.split())
    assert "An update of SRN is assumed to cost as much as 0.25 tasks." in shown.out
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


@pytest.mark.parametrize(("method", "bill"), [("static", 5.89), ("srn", 5.96)])
def test_the_dollars_are_near_the_bill_of_the_papers_authors(method, bill):
    usd = expected(stream="swe-chain-evo", backbone="deepseek-v4.1-flash", method=method).usd
    assert usd == pytest.approx(bill, rel=0.25)


REAL = {"stream": "terminal-mini", "backbone": "gpt-6-luna"}
TASKS = {"tokens": Usage(input=9000, output=1000), "price": Price(input=1, output=1), **REAL}


def test_saved_runs_take_the_place_of_assumptions_but_simulated_ones_do_not(tmp_path):
    real = write_scored(tmp_path / "real.rsitax", "10101010", simulated=False, tax=2000, **TASKS)
    simulated = write_scored(tmp_path / "simulated.rsitax", "10101010", tax=2000, **TASKS)

    guess, informed = (expected(runs, method="srn", **REAL) for runs in ([simulated], [simulated, real]))
    assert (guess.assumed_task.tokens, guess.assumed_update) == (20_000, 0.25)
    assert (informed.assumed_task, informed.assumed_update) == (None, None)
    assert informed.tokens == pytest.approx(16 * 10_000 + 3 * 2000)
    assert expected([real], method="srn", freeze=True, limit=2, **REAL).tokens == 20_000
    assert expected([real], method="srn", window=2, **REAL).assumed_update == 0.25
    for other in ({"backbone": "deepseek-v4.1-flash"}, {"max_turns": 4}, {"stream": "repo-mini"}):
        assert expected([real], **REAL | other).assumed_task


@pytest.mark.parametrize("method", ["evoskill", "meta-harness", "rrsi", "gepa", "ace"])
def test_a_method_that_runs_tasks_again_never_looks_as_cheap_as_static(tmp_path, method):
    """Not even after a saved run of it whose only update found nothing to do."""
    idle = write_scored(tmp_path / "idle.rsitax", "11111111", simulated=False, tax=1, **TASKS)
    idle.spec = idle.spec.model_copy(update={"method": method})
    for saved in ([], [idle]):
        static, learner = (
            estimate_cost(workload_of(entry), saved)
            for entry in plan(race_job([RunSpec(method=name, **REAL) for name in ("static", method)]))
        )
        assert (learner.assumed_update is None) == bool(saved)
        # ACE runs only failed tasks again, so with none it pays just for reading the traces.
        least = 1.05 if saved and method == "ace" else 1.7
        assert learner.tokens > least * static.tokens
        assert learner.usd > least * static.usd


def test_given_files_are_paid_for_in_every_turn(tmp_path, capsys):
    (files := tmp_path / "AGENTS.md").write_text("Be wise\n" * 2500)
    given = {"method": "fixed", "state": str(files), "limit": 2, **REAL}
    assert expected(**given).tokens == pytest.approx(2 * (20_000 + 8 * 5000), rel=0.01)

    saved = write_scored(tmp_path / "saved.rsitax", "1010", simulated=False, **TASKS)
    assert expected([saved], **given).tokens == pytest.approx(2 * (10_000 + 5000), rel=0.01)
    (entry,) = plan(Job(runs=(Start(spec=RunSpec(**given)),)))
    saved.spec = entry.spec
    assert estimate_cost(workload_of(entry), [saved]).tokens == 2 * 10_000

    assert main(["run", "--dry-run", "--method", "fixed", "--state", str(files)]) == 0
    assert "assumed to add 5k tokens to each turn" in " ".join(capsys.readouterr().out.split())


def test_two_versions_of_a_file_are_priced_apart(tmp_path, capsys):
    for name in ("old.md", "new.md"):
        (tmp_path / name).write_text(f"Read {name} first.")
    states = ["--state", str(tmp_path / "old.md"), "--state", str(tmp_path / "new.md")]
    assert main(["run", "--dry-run", "--method", "fixed", *states]) == 0
    said = capsys.readouterr().out
    assert "given to Fixed old.md" in said
    assert "given to Fixed new.md" in said


def test_a_method_that_states_no_cost_is_taken_to_run_tasks_again(tmp_path):
    (own := tmp_path / "own.py").write_text("from rsitax_tui.methods import Method\nclass Own(Method): ...")
    static = expected(method="static").tokens
    assert expected(method=f"{own}:Own").tokens == 2.5 * static
    assert expected(method=f"{own}:Own", max_tax="10%").tokens == pytest.approx(1.1 * static)


def test_the_runs_of_a_race_may_differ_in_seed_and_keep_one_budget():
    specs = [RunSpec(method=name, seed=seed, max_usd=3) for seed in (0, 1) for name in ("static", "SRN")]
    job = race_job(specs)
    runs = [(entry.spec.method, entry.spec.seed) for entry in plan(job)]
    assert (runs, job.max_usd) == ([("static", 0), ("srn", 0), ("static", 1), ("srn", 1)], 3)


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

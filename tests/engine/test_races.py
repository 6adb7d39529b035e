"""One command resumes a whole race."""

import os
import re
import shlex

from rsitax_tui.cli import main
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine.jobs import Resume, Start
from rsitax_tui.engine.setup.races import resumed_race
from rsitax_tui.journal.library import find_runs, saved_runs
from rsitax_tui.ledger.labels import run_labels
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ledger.study import Study
from tests.support.model import as_options, completing, diligent, served, write_stream
from tests.support.runs import carry_out


def costing_1000(request):
    return diligent(request, input=900, output=100, cached=0)


def test_the_printed_command_finishes_an_ablation_and_pays_for_nothing_twice(tmp_path, server, capsys):
    server.answer = costing_1000
    (tmp_path / "AGENTS.md").write_text("".join(f"## Part {n}\n\nRule {n}.\n\n" for n in range(5)))
    spec = served(server, write_stream(tmp_path, 2), method="static,fixed", state=str(tmp_path / "AGENTS.md"))
    assert main(["run", *as_options(spec), "--ablate", "--parallel", "1", "--max-tokens", "9k"]) == 3
    (command,) = map(shlex.split, re.findall(r"rsitax-tui (resume .*)", capsys.readouterr().err))

    assert (main(command), server.billed()) == (3, 9000)
    # A new cap is for the whole race, with what its finished runs have spent.
    assert (main([*command, "--max-tokens", "15k"]), server.billed()) == (3, 15_000)
    assert (main([*command, "--max-tokens", "none"]), server.billed()) == (0, 24_000)
    assert [open_run(path).status for path in saved_runs()] == ["finished"] * 4
    assert main(command) == 0


async def test_an_ablation_with_a_run_for_each_part_resumes_in_turns(tmp_path, server):
    """As earlier releases made them."""
    server.answer = costing_1000
    (tmp_path / "AGENTS.md").write_text("".join(f"## Part {n}\n\nRule {n}.\n\n" for n in range(2)))
    options = served(server, write_stream(tmp_path, 1), method="fixed", state=str(tmp_path / "AGENTS.md"))
    parts = [None, "section Part 0", "section Part 1"]
    orders = [Start(spec=RunSpec(**options, name="old", parallel=1, without=part)) for part in parts]
    await carry_out(*orders, max_tokens=3000, parallel=1)

    job = resumed_race(find_runs(["old"]), Resume(path=tmp_path, max_tokens="none"))
    assert job.parallel == 1
    await carry_out(*job.runs, max_tokens="none", parallel=1)
    verdicts = Study([open_run(order.path) for order in job.runs]).part_verdicts
    assert [(each.pairs[0][1].spec.without, each.tasks) for each in verdicts] == [
        (part, 1) for part in parts[1:]
    ]
    assert server.billed() == 9000


async def test_raising_one_cap_of_a_race_leaves_the_other_shared(tmp_path, server):
    server.answer = costing_1000
    per_call = (900 * 0.30 + 100 * 1.20) / 1e6
    spec = RunSpec(**served(server, write_stream(tmp_path, 2), backbone="deepseek-v4.1-flash", name="mine"))
    await carry_out(*[Start(spec=spec)] * 3, max_tokens=3000, max_usd=5.5 * per_call)

    job = resumed_race(find_runs(["mine"]), Resume(path=tmp_path, max_tokens="1M"))
    await carry_out(*job.runs, max_tokens=job.max_tokens)
    assert len(server.requests) == 6


async def test_a_made_up_name_never_stands_in_for_a_method():
    orders = [Start(spec=RunSpec(method=method, limit=1, max_tokens=1)) for method in ("static", "srn")]
    (static, _), (_, srn) = (map(open_run, await carry_out(*orders)), map(open_run, await carry_out(*orders)))
    assert static.name != srn.name
    assert run_labels([static, srn]) == ["Static", "SRN"]


def test_an_ablation_stops_early_if_no_part_reaches_the_model(tmp_path, server, capsys):
    server.answer = lambda request: completing(input=900, output=100, cached=0)
    for number in range(8):
        (folder := tmp_path / "project" / f"part{number}").mkdir(parents=True)
        (folder / "AGENTS.md").write_text(f"A rule for the folder with the number {number}.")
    (tmp_path / "project/.git").mkdir()
    spec = served(server, write_stream(tmp_path, 13), method="fixed", state=str(tmp_path / "project"))
    assert main(["run", *as_options(spec), "--ablate", "--parallel", "1", "--name", "unsent"]) == 1
    assert "held any part of your files" in capsys.readouterr().err
    assert max(open_run(path).done for path in saved_runs()) == 10
    assert main(["resume", "unsent"]) == 0
    assert [open_run(path).done for path in saved_runs()] == [13, 13]


def test_the_first_version_stays_the_baseline_whichever_ended_last(tmp_path, server):
    server.answer = lambda request: completing()
    states = []
    for name in ("old.md", "new.md"):
        (tmp_path / name).write_text(f"The rules of {name}.")
        states += ["--state", str(tmp_path / name)]
    spec = served(server, write_stream(tmp_path, 1), method="fixed", name="pr")
    assert main(["run", *as_options(spec), *states]) == 0
    for path in saved_runs():
        os.utime(path, (0, 2 if "old.md" in open_run(path).label else 1))
    (verdict,) = Study([open_run(path) for path in find_runs(["pr"])]).verdicts
    assert [run.label for run in verdict.pairs[0]] == ["Fixed new.md", "Fixed old.md"]

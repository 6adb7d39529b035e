"""One command resumes a whole race."""

import re
import shlex

from rsitax_tui.cli import main
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine.jobs import Resume, Start
from rsitax_tui.engine.setup.races import resumed_race
from rsitax_tui.journal.library import find_runs, saved_runs
from rsitax_tui.ledger.labels import run_labels
from rsitax_tui.ledger.loading import open_run
from tests.support.model import as_options, diligent, served, write_stream
from tests.support.runs import carry_out


def costing_1000(request):
    return diligent(request, input=900, output=100, cached=0)


def test_the_printed_command_finishes_an_ablation_and_pays_for_nothing_twice(tmp_path, server, capsys):
    server.answer = costing_1000
    (tmp_path / "AGENTS.md").write_text("".join(f"## Part {n}\n\nRule {n}.\n\n" for n in range(5)))
    spec = served(server, write_stream(tmp_path, 1), method="static,fixed", state=str(tmp_path / "AGENTS.md"))
    assert main(["run", *as_options(spec), "--ablate", "--parallel", "1", "--max-tokens", "9k"]) == 3
    (command,) = map(shlex.split, re.findall(r"rsitax-tui (resume .*)", capsys.readouterr().err))

    job = resumed_race(find_runs(command[1:]), Resume(path=tmp_path))
    assert job.parallel == 1
    assert [bool(open_run(order.path).spec.without) for order in job.runs] == [False] * 2 + [True] * 5
    assert (main(command), server.billed()) == (3, 9000)
    # A new cap is for the whole race, with what its finished runs have spent.
    assert (main([*command, "--max-tokens", "15k"]), server.billed()) == (3, 15_000)
    assert (main([*command, "--max-tokens", "none"]), server.billed()) == (0, 21_000)
    assert [open_run(path).status for path in saved_runs()] == ["finished"] * 7
    assert main(command) == 0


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

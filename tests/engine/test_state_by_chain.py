"""`--state` with `{chain}` in it gives each chain its own files, in every place that reads a state."""

from pathlib import Path

import pytest

from rsitax_tui.cli import main
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine.jobs import Fork
from rsitax_tui.engine.setup.given import given_state
from rsitax_tui.engine.setup.sweep import SweepLimits, read_grid
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ledger.origin import StateLine, origin_of
from rsitax_tui.methods.registry import find_method
from rsitax_tui.reports.exports import export_files, export_state
from rsitax_tui.streams.house_rules.making import HouseRulesOptions, make_stream
from rsitax_tui.ui.launcher.catalog import oracle_of
from tests.support.runs import carry_out, simulate

CHAINS = ("seed-3", "seed-4")
ORACLES = "rules/{chain}/oracle.md"
COMMAND = ["run", "--stream", "rules", "--method", "static,fixed", "--state", ORACLES, "--dry-run"]


@pytest.fixture(autouse=True)
def stream(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_stream(HouseRulesOptions(seed=3, chains=2, tasks=1), "rules")


def spec(state=ORACLES, **options):
    return RunSpec(stream="rules", method="fixed", state=state, **options)


def read(state=ORACLES, **options):
    return given_state(spec(state, **options), find_method("fixed")).state


def texts(state):
    return {chain: list(state.for_chain(chain).values()) for chain in CHAINS}


def oracles():
    return {chain: [Path(f"rules/{chain}/oracle.md").read_text()] for chain in CHAINS}


async def test_a_run_keeps_the_chains_apart_from_its_start_to_its_export(tmp_path):
    run = open_run(await simulate(tmp_path, stream="rules", method="fixed", state=ORACLES))
    journal, state = Journal(run.path), run.started.state
    given = {task.chain: list(journal.state(task.step.started.state).values()) for task in run.tasks}
    assert given == oracles()
    assert run.is_oracle

    # Both files begin with the same line.
    first_line = StateLine(state, next(iter(journal.state(state))), 1)
    assert [each.task.chain for each in origin_of(journal, run, first_line).carriers] == ["seed-3"]

    export_state(run, state, Path("exported"))
    assert {chain: "".join(own).strip() for chain, own in texts(read("exported")).items()} == {
        chain: own.strip() for chain, [own] in oracles().items()
    }
    with pytest.raises(InputError, match="no one set to commit"):
        export_files(run, state, Path("files"))
    with pytest.raises(InputError, match="must name that chain's files"):
        await carry_out(Fork(parent=run.path, after=1, state=ORACLES))


def test_the_command_line_takes_it_and_cannot_ablate_it(capsys):
    assert main(COMMAND) == 0
    said = capsys.readouterr()
    assert all(f"{chain}: " in said.out + said.err for chain in CHAINS)
    assert main([*COMMAND, "--ablate"]) == 2
    assert "--ablate needs one set of files" in capsys.readouterr().err


def test_a_chain_that_is_run_must_have_its_files():
    assert read(chain="seed-3").digest == read().digest
    Path("rules/seed-4/oracle.md").unlink()
    assert read(chain="seed-3").for_chain("seed-3")
    with pytest.raises(InputError, match=r"seed-4/oracle\.md: no such file"):
        read()


def test_a_file_that_is_named_for_no_chain_is_not_read():
    for name in (*CHAINS, "diary"):
        Path(f"{name}.md").write_text(f"About {name}.")
    assert not any("diary" in text for text in read("{chain}.md").values())


def test_a_sweep_finds_it_beside_its_file(tmp_path):
    sweep = tmp_path / "rules/sweep.toml"
    sweep.write_text('stream = "."\nbackbone = "simulated"\nmethod = "fixed"\nstate = "{chain}/oracle.md"\n')
    [point] = read_grid(sweep, SweepLimits()).points
    assert texts(read(point.spec.state)) == oracles()


def test_the_launcher_offers_each_chains_oracle():
    assert texts(read(oracle_of("rules"))) == oracles()

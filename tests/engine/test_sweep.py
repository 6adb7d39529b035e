import json

import pytest

from rsitax_tui.cli import main
from rsitax_tui.core.errors import InputError
from rsitax_tui.engine.setup.sweep import SweepLimits, place_cells, read_grid
from rsitax_tui.ledger.loading import open_run
from tests.support.model import diligent, write_stream

GRID = """\
streams = ["terminal-mini"]
backbones = ["simulated"]
methods = ["static", "srn"]
seeds = [0, 1]
max_turns = 9
"""


def cells(folder, text):
    (folder / "grid.toml").write_bytes(text.encode())
    return place_cells(read_grid(folder / "grid.toml", SweepLimits()), folder / "out")


def test_each_combination_is_a_cell_and_seeds_vary_slowest(tmp_path):
    assert [cell.path.name for cell in cells(tmp_path, GRID)] == [
        "terminal-mini_simulated_static_seed0.rsitax",
        "terminal-mini_simulated_srn_seed0.rsitax",
        "terminal-mini_simulated_static_seed1.rsitax",
        "terminal-mini_simulated_srn_seed1.rsitax",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + GRID.replace("\n", "\r\n"),
        GRID.replace("max_turns", "Max-Turns"),
        GRID.replace('streams = ["terminal-mini"]', 'stream = "Terminal_Mini"'),
        GRID.replace('"srn"', '"SRN", "srn"'),
        GRID.replace("[0, 1]", '["0", "1", 1]'),
        GRID.replace("simulated", "Simulated"),
    ],
    ids=range(6),
)
def test_other_spellings_give_the_same_cells(tmp_path, text):
    assert cells(tmp_path, text) == cells(tmp_path, GRID)


def test_parameters_and_lists_of_options_add_axes(tmp_path):
    found = cells(
        tmp_path,
        GRID + "shuffle = [1, 2]\n[parameters]\nnote_tokens = [64, 128]\n[parameters.srn]\nsupport = 2",
    )
    assert len({cell.path for cell in found}) == len(found) == 2 * 2 * (1 + 2)
    assert found[1].path.name == "terminal-mini_simulated_srn_seed0_shuffle=1_note_tokens=64.rsitax"
    assert [cell.spec.parameters for cell in found[:2]] == [{}, {"note_tokens": "64", "support": "2"}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (GRID.replace("methods", "metods"), "Did you mean 'methods'"),
        (GRID.replace('streams = ["terminal-mini"]', ""), "'streams' is missing"),
        (GRID.replace("[0, 1]", "[]"), "is empty"),
        (GRID.replace("[0, 1]", str(list(range(501)))), "1,002 cells"),
        (GRID.replace("terminal-mini", "nowhere"), "nowhere"),
        (GRID + "seed = 3", "given twice"),
        (GRID + "limit = 0", "'limit'"),
        (GRID + "[parameters]\nnote_token = 5", "Did you mean 'note_tokens'"),
        (GRID + "[parameters.rrsi]\nsupport = 2", "does not list"),
        (GRID + "[parameters.srn]\nsupport = 0", "support"),
        (GRID + "[[override]]\nparameters = { support = 0 }", "support"),
        (GRID + "[[override]]\nbackbone = 'other'\nparameters = { support = 2 }", "no cell with its"),
        (GRID + "[[override]]\nmodel = 'other'\nparameters = {}", "model"),
    ],
    ids=range(13),
)
def test_a_fault_in_the_file_is_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        cells(tmp_path, text)


def test_the_papers_grid_has_its_24_cells_and_a_cost_even_where_it_cannot_start(pytestconfig, capsys):
    assert main(["sweep", str(pytestconfig.rootpath / "docs/paper-grid.toml"), "--dry-run"]) == 2
    shown = capsys.readouterr()
    assert shown.out.endswith("24 cells, 24 to run\n")
    assert "Expected cost of 24 runs" in shown.out
    assert "is not downloaded yet" in shown.err


def test_the_papers_grid_has_a_support_of_two_in_one_setting(pytestconfig):
    grid = read_grid(pytestconfig.rootpath / "docs/paper-grid.toml", SweepLimits())
    special = [(p.spec.stream, p.spec.backbone, p.spec.parameters) for p in grid.points if p.spec.parameters]
    assert special == [("swe-chain-evo", "deepseek-v4.1-flash", {"support": "2"})] * 6


@pytest.fixture
def sweep(tmp_path, server):
    write_stream(tmp_path, 2)
    server.answer = lambda request: diligent(request, input=900, output=100, cached=0, delay_s=0.05)

    def run(*options, more="seeds = [0, 1]"):
        (tmp_path / "grid.toml").write_text(
            f'streams = ["toy"]\nbackbones = ["openai/my-local"]\nmethods = ["static", "srn"]\n'
            f'api_base = "{server.url}"\nsandbox = "host"\n{more}'
        )
        return main(["sweep", str(tmp_path / "grid.toml"), "--out", str(tmp_path / "out"), *options])

    return run


def statuses(tmp_path):
    return sorted(open_run(path).status for path in (tmp_path / "out").iterdir())


def test_one_budget_holds_over_invocations_and_a_rerun_finishes_what_is_missing(
    sweep, server, tmp_path, capsys
):
    assert sweep("--max-tokens", "12000", "--parallel", "1") == 3
    assert statuses(tmp_path) == ["finished", "finished", "stopped", "stopped"]
    assert sweep("--max-tokens", "12000") == 3
    assert server.billed() == 12_000

    assert sweep("--max-tokens", "1M", more="seeds = [0, 1, 2]") == 0
    assert statuses(tmp_path) == ["finished"] * 6
    assert sweep(more="seeds = [0, 1, 2]") == 0
    assert server.billed() == 36_000

    capsys.readouterr()
    assert main(["report", str(tmp_path / "out"), "--format", "json"]) == 0
    assert sum(run["tokens"]["total"] for run in json.loads(capsys.readouterr().out)["runs"]) == 36_000


def test_a_later_sweep_into_the_same_folder_counts_what_is_already_there(sweep, server, tmp_path):
    assert sweep("--max-tokens", "15000", more="seeds = [0]") == 0
    assert sweep("--max-tokens", "15000", more="seeds = [1]") == 3
    assert server.billed() == 15_000

    moved = (tmp_path / "out").rename(tmp_path / "moved")
    assert [main(["resume", str(path)]) for path in sorted(moved.iterdir())] == [0, 3, 0, 3]
    assert server.billed() == 15_000


@pytest.mark.slow
def test_one_limit_on_rollouts_holds_over_all_cells(sweep, tmp_path):
    assert sweep("--parallel", "2") == 0
    steps = [step for path in (tmp_path / "out").iterdir() for step in open_run(path).spend.steps]
    at_once = [sum(other.started_at <= step.started_at < other.ended_at for other in steps) for step in steps]
    assert max(at_once) == 2


@pytest.mark.slow
def test_a_new_axis_keeps_finished_cells_and_a_changed_option_is_refused(sweep, server, capsys):
    assert sweep(more="max_turns = 5") == 0
    assert sweep(more="max_turns = [5, 6]") == 0
    assert server.billed() == 4 * 6000
    assert sweep(more="max_turns = 7") == 2
    assert "max_turns was 5, and is now 7" in capsys.readouterr().err


def test_an_edited_method_does_not_pass_for_finished(tmp_path, capsys):
    source = """
from rsitax_tui.methods import Briefing, Method, Parameters

class Mine(Method[Parameters]):
    label, summary, learns, schedule = "Mine", "Gives advice.", "nothing", "never"

    async def brief(self, task, state, lab):
        return Briefing(guidance="Be careful.")
"""
    (tmp_path / "mine.py").write_text(source)
    grid = 'streams = ["terminal-mini"]\nbackbones = ["simulated"]\nmethods = ["mine.py:Mine"]\nlimit = 1\n'
    (tmp_path / "grid.toml").write_text(grid + 'sandbox = "host"\n')
    command = ["sweep", str(tmp_path / "grid.toml"), "--out", str(tmp_path / "out"), "--headless"]
    assert main(command) == main(command) == 0
    (tmp_path / "mine.py").write_text(source.replace("careful", "quick"))
    assert main(command) == 2 and "has been edited since it ran" in capsys.readouterr().err
    assert main([*command, "--allow-changes"]) == 0

"""A run on a model that may cost money has a budget, however it is started."""

import pytest

from rsitax_tui.cli import main
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine.jobs import Fork, Start
from rsitax_tui.journal.library import saved_runs
from rsitax_tui.ledger.loading import open_run
from tests.support.model import as_options, diligent, served, write_stream
from tests.support.runs import carry_out, resume, start

A_DOLLAR_A_CALL = '[prices."openai/my-local"]\ninput = 1000\noutput = 1000\n'


@pytest.fixture
def settings(home, server):
    server.answer = lambda request: diligent(request, input=900, output=100, cached=0)

    def write(text):
        (home / "settings").mkdir(exist_ok=True)
        (home / "settings/settings.toml").write_text(text)

    write(A_DOLLAR_A_CALL)
    return write


def test_a_piped_race_says_that_it_has_ten_dollars_and_stops_there(tmp_path, server, settings, capsys):
    options = as_options(served(server, write_stream(tmp_path, 4), method="static,srn"))
    assert main(["run", *options, "--dry-run"]) == 0
    assert "The default budget is $10.00" in capsys.readouterr().err
    assert main(["run", *options]) == 3

    said = capsys.readouterr().err
    assert said.startswith("The default budget is $10.00 for all the runs together.")
    assert len(server.requests) == 10
    assert {open_run(path).spec.max_usd for path in saved_runs()} == {10}


async def test_a_model_with_no_price_has_twenty_million_tokens(tmp_path, server):
    server.answer = lambda request: diligent(request, input=5_000_000, output=0, cached=0)
    _, halt = await start(tmp_path, **served(server, write_stream(tmp_path, 2), parallel=1))
    assert halt.reason == "The default budget of 20,000,000 tokens is used up."
    assert server.billed() == 20_000_000


async def test_a_provider_that_fails_to_report_costs_leaves_the_cap_on_tokens(tmp_path, server, settings):
    spec = served(server, write_stream(tmp_path, 2), backbone="openrouter/a/b", parallel=1)
    settings("default_max_tokens = 4000")
    path, halt = await start(tmp_path, **spec)
    assert (halt.reason, server.billed()) == ("The default budget of 4,000 tokens is used up.", 4000)

    settings('default_max_tokens = "none"')
    assert "did not say what a call cost" in (await resume(path)).reason
    assert server.billed() == 5000


def test_a_model_with_no_price_is_told_the_setting_that_prices_it(tmp_path, server, capsys):
    server.answer = diligent
    assert main(["run", *as_options(served(server, write_stream(tmp_path, 1)))]) == 0
    assert 'add [prices."openai/my-local"] to' in capsys.readouterr().err


async def test_free_models_have_no_budget(tmp_path, server, settings):
    settings('default_max_tokens = 1\n[prices."openai/my-local"]\ninput = 0\noutput = 0\n')
    for spec in (served(server, write_stream(tmp_path, 1)), {"limit": 1}):
        path, halt = await start(tmp_path, **spec)
        assert (halt.status, open_run(path).spec.has_budget) == ("finished", False)


@pytest.mark.parametrize(
    "given", [{"max_usd": "none"}, {"max_tokens": " None"}, {"max_tokens": "1M"}], ids=str
)
async def test_any_cap_takes_the_place_of_the_default_and_lasts(tmp_path, server, settings, given):
    settings(f"default_max_usd = 2\n{A_DOLLAR_A_CALL}")
    spec = served(server, write_stream(tmp_path, 2))
    assert (await start(tmp_path, **spec, **given))[1].status == "finished"

    path, halt = await start(tmp_path, **spec)
    assert halt.cause == "budget"
    assert (await resume(path, **given)).status == "finished"
    (forked,) = (await carry_out(Fork(parent=path, after=0))).values()
    assert forked.status == "finished"


async def test_a_resume_and_a_fork_follow_the_setting(tmp_path, server, settings):
    settings(f"default_max_usd = 3\n{A_DOLLAR_A_CALL}")
    path, _ = await start(tmp_path, **served(server, write_stream(tmp_path, 4)))
    assert ((await resume(path)).cause, len(server.requests)) == ("budget", 3)

    settings(f"default_max_usd = 6\n{A_DOLLAR_A_CALL}")
    assert ((await resume(path)).cause, len(server.requests)) == ("budget", 6)
    await carry_out(Fork(parent=path, after=1))
    assert len(server.requests) == 12

    settings(f'default_max_usd = "none"\n{A_DOLLAR_A_CALL}')
    assert (await resume(path)).status == "finished"


async def test_the_default_of_a_race_stays_shared_when_its_runs_are_resumed_alone(tmp_path, server, settings):
    spec = RunSpec(**served(server, write_stream(tmp_path, 4)))
    halts = await carry_out(Start(spec=spec), Start(spec=spec))
    assert [(await resume(path)).cause for path in halts] == ["budget"] * 2
    assert len(server.requests) == 10


def test_a_sweep_has_one_default_for_its_folder(tmp_path, server, settings):
    grid = tmp_path / "grid.toml"
    options = served(server, write_stream(tmp_path, 2))
    for seeds, status in (([0], 0), ([0, 1, 2], 3), ([0, 1, 2, 3], 3)):
        grid.write_text(
            "".join(f'{name} = "{value}"\n' for name, value in options.items()) + f"seeds = {seeds}"
        )
        assert main(["sweep", str(grid), "--out", str(tmp_path / "cells")]) == status
    assert len(server.requests) == 10
    assert main(["resume", str(tmp_path / "cells"), "--max-usd", "none"]) == 0


async def test_a_setting_that_is_no_cap_is_refused(tmp_path, settings):
    settings("default_max_usd = 0")
    with pytest.raises(InputError, match="'default_max_usd': Input should be greater than 0"):
        await start(tmp_path, limit=1)

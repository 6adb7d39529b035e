"""Carrying against a server's own count of what it was sent."""

import json
import shutil
from pathlib import Path

import pytest

from rsitax_tui.core.chat import Usage
from rsitax_tui.ledger.cost import split_of
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ledger.pricing import spend_of
from rsitax_tui.ledger.verdict import verdict_of
from tests.support.billing_server import BillingServer
from tests.support.model import diligent, served, turn_of, write_stream
from tests.support.runs import simulate

STORED = Path(__file__).parents[1] / "journal/format-1"
RULES = " ".join(f"Rule {number}: check the folder before you finish." for number in range(190))


async def test_a_frozen_file_has_no_tax_and_its_carrying_is_the_servers_count(tmp_path):
    (tmp_path / "AGENTS.md").write_text(RULES)
    size = len(json.dumps(RULES)) // 4
    assert size >= 2000

    def answer(request):
        # All of a conversation is cached after its first turn. The server caps nothing, so 10**6 is all.
        return diligent(request, cached=0 if turn_of(request) == 1 else 10**6)

    with BillingServer(answer) as server:
        spec = served(server, write_stream(tmp_path, 2), backbone="deepseek-v4.1-flash")
        static = open_run(await simulate(tmp_path, **spec))
        run = open_run(
            await simulate(tmp_path, **spec | {"method": "fixed", "state": str(tmp_path / "AGENTS.md")})
        )
    extra = verdict_of([(run, static)]).extra
    price = run.started.models["agent"].price
    copies = sum(request.text.count(RULES) for request in server.requests)

    assert (extra.tokens.tax, extra.usd.tax, extra.seconds.tax) == (0, 0, 0)
    assert extra.tokens.carry == pytest.approx(copies * size, rel=0.01)
    assert split_of(run).tokens.carry == pytest.approx(copies * size, rel=0.1)
    assert extra.tokens.total == run.spend.tokens - static.spend.tokens
    assert abs(extra.tokens.work) < 0.01 * extra.tokens.total
    # In this model's cheap hours the bills are lower, but the comparison is at the standard rate.
    standard = [
        spend_of(Usage(input=each.input, output=each.output, cached=each.cached), price).usd
        for each in (run.spend.total, static.spend.total)
    ]
    assert extra.usd.total == pytest.approx(standard[0] - standard[1])
    assert extra.usd.carry == pytest.approx(extra.usd.total, rel=0.02)
    assert 0 < extra.seconds.carry < split_of(run).seconds.total
    assert split_of(static).tokens.carry == 0
    run.path.unlink()
    assert split_of(run).tokens.carry > 0 and run.task(1).step.carried, "the outline holds it"


@pytest.mark.parametrize("method", ["srn", "reasoning-bank", "meta-harness", "rrsi", "evoskill"])
def test_a_run_of_the_first_release_is_split_too(tmp_path, method):
    # thrift deployed nothing, and the simulated agent took the same path under every method.
    run, bare = (open_run(shutil.copy(STORED / f"{name}.rsitax", tmp_path)) for name in (method, "thrift"))
    tokens, added = split_of(run).tokens, run.spend.task.tokens - bare.spend.task.tokens

    assert (tokens.tax, tokens.total, split_of(bare).tokens.carry) == (
        run.spend.tax.tokens,
        run.spend.tokens,
        0,
    )
    if method == "evoskill":
        assert 0 < tokens.carry < added / 2, "listing a skill is carrying, and reading it is work"
    else:
        assert tokens.carry == pytest.approx(added, rel=0.1)

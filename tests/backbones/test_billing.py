"""Dollars equal the provider's bill. The expected figures come from the providers' rates, written here."""

from dataclasses import replace

import pytest

from rsitax_tui.backbones.apis.usage import Charges
from rsitax_tui.backbones.billing import Bill
from rsitax_tui.backbones.protocol import ProviderError, Request
from rsitax_tui.core.chat import Price, Usage
from rsitax_tui.ledger.pricing import spend_of
from tests.backbones.test_routes import HELLO, written_in
from tests.support.billing_server import Reply

SONNET, HAIKU, SOL = "anthropic/claude-sonnet-4-6", "anthropic/claude-haiku-5-5", "openai/gpt-6.2-sol"
CALL = {"input_tokens": 100_000, "output_tokens": 1000}
"""$0.315 on Sonnet, and $0.21 on Sol."""
HOUR_CACHE = {"ephemeral_1h_input_tokens": 60_000, "ephemeral_5m_input_tokens": 40_000}
WRITES = {"input_tokens": 0, "output_tokens": 1000, "cache_creation_input_tokens": 100_000}
WRITES |= {"cache_creation": HOUR_CACHE}
LONG_WRITES = {"cached_tokens": 0, "cache_write_tokens": 100_000}
LONG_WRITES |= {"cache_write_tokens_details": {"ttl_12h_tokens": 100_000}}


def answer_with(server, usage, **fields):
    def reshape(request, body):
        body |= fields | ({"usage": usage} if usage else {})

    server.reshape = reshape
    server.answer = lambda request: Reply("Hi", input=100_000, output=1000, cached=0)


async def charged(backbone, request):
    completion = await backbone.complete(request)
    return spend_of(completion.usage, backbone.info.price), completion.warning


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("model", "usage", "tokens", "usd"),
    [
        (SONNET, WRITES, 101_000, 0.36 + 0.15 + 0.015),
        (HAIKU, WRITES | {"input_tokens": 10_000}, 111_000, 0.005 + 0.06 + 0.025 + 0.0025),
        (SONNET, CALL | {"inference_geo": "us"}, 101_000, 0.315 * 1.1),
        (SONNET, CALL | {"inference_geo": "global", "service_tier": "standard"}, 101_000, 0.315),
        (SONNET, CALL | {"server_tool_use": {"web_search_requests": 8}}, 101_000, 0.315 + 0.08),
        (SONNET, CALL | {"iterations": [CALL | {"type": "message"}]}, 101_000, 0.315),
        # Neither call is long enough for the higher rates, although their sum is.
        (HAIKU, CALL | {"iterations": [CALL | {"type": "compaction"}, CALL]}, 202_000, 2 * 0.0105),
        (SONNET, CALL | {"iterations": [CALL, CALL | {"model": "claude-opus-4-7"}]}, 202_000, 0.315 + 0.525),
    ],
)
async def test_what_anthropic_charges(server, connect, model, usage, tokens, usd, stream):
    answer_with(server, usage)
    spend, warning = await charged(await connect(model), written_in("messages", stream=stream))
    assert (spend.tokens, spend.estimated, spend.usd, warning) == (tokens, 0, pytest.approx(usd), "")


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize(("tier", "factor"), [("default", 1), ("priority", 2), ("fast", 2), ("ultrafast", 3)])
async def test_the_tier_that_served_a_call_prices_it(server, connect, api, tier, factor):
    answer_with(server, None, service_tier=tier)
    spend, warning = await charged(await connect(SOL), written_in(api))
    assert (spend.usd, warning) == (pytest.approx(0.21 * factor), "")


async def test_openais_longer_cache_and_its_searches_are_priced(server, connect):
    search = {"type": "web_search_call", "action": {"type": "search"}}
    output = [search, search, search | {"action": {"type": "open_page"}}]
    answer_with(server, CALL | {"input_tokens_details": LONG_WRITES}, output=output)
    spend, _ = await charged(await connect(SOL), written_in("responses"))
    assert spend.usd == pytest.approx(0.5 + 0.01 + 0.02)


async def test_a_regional_address_costs_more(connect):
    info = (await connect(SOL)).info
    bill = Bill(info, info.price, "eu.api.openai.com", Charges(), lambda name: None)
    assert bill.applied_to(Usage(input=100_000)).usd == pytest.approx(0.22)


async def test_a_resumed_run_keeps_its_own_rates_in_another_tier(server, connect):
    answer_with(server, None, service_tier="priority")
    request = replace(written_in("chat"), price=Price(input=1, output=0))
    assert (await charged(await connect(SOL), request))[0].usd == pytest.approx(0.2)


async def test_a_model_newer_than_the_table_is_priced_by_one_setting(server, connect):
    answer_with(server, WRITES | {"inference_geo": "us"})
    prices = {"anthropic/claude-sonnet-9-9": {"input": 3, "output": 15, "cache_write": 3.75}}
    spend, _ = await charged(await connect(*prices, prices=prices), Request(HELLO))
    assert spend.usd == pytest.approx(0.525 * 1.1)


async def test_a_charge_with_no_known_rate_is_named(server, connect):
    answer_with(server, None, service_tier="flex")
    assert "tier 'flex'" in (await charged(await connect(SOL), written_in("chat")))[1]


@pytest.mark.parametrize("api", ["messages", "chat"])
async def test_a_model_that_the_agent_chooses_answers_at_its_own_price(server, connect, api):
    answer_with(server, None)
    backbone, request = await connect(SONNET), replace(written_in(api), named_model="claude-haiku-5-5")
    completion = await backbone.complete(replace(request, price=backbone.info.price))
    assert (server.requests[0].body["model"], completion.usage.model) == ("claude-haiku-5-5", HAIKU)
    assert spend_of(completion.usage, backbone.info.price).usd == pytest.approx(0.0105)
    assert completion.departures[-1].startswith(f"{HAIKU} answered")


@pytest.mark.parametrize(
    ("model", "named"),
    [(SONNET, "gpt-6-luna"), ("openai/my-local", "gpt-6-luna"), (SOL, "text-embedding-3-small")],
)
async def test_the_backbone_stands_in_for_a_model_that_its_provider_lacks(server, connect, model, named):
    completion = await (await connect(model)).complete(replace(written_in("chat"), named_model=named))
    assert (server.requests[0].body["model"], completion.usage.model) == (model.partition("/")[2], None)
    assert completion.departures[-1].startswith(f"The agent asked for {named}")


async def test_the_backbone_stands_in_for_a_model_that_a_proxy_lacks(server, connect):
    server.queue(Reply(fault="no_model"))
    backbone, request = await connect(SONNET), replace(written_in("messages"), named_model="claude-haiku-5-5")
    with pytest.raises(ProviderError) as caught:
        await backbone.complete(request)
    assert (caught.value.fault, (await backbone.complete(request)).usage.model) == ("adjusted", None)
    assert [sent.body["model"] for sent in server.requests] == ["claude-haiku-5-5", "claude-sonnet-4-6"]

"""An agent's own request goes to the address, and with the key, that litellm would use for that model."""

import json

import pytest

from rsitax_tui.backbones.apis import APIS
from rsitax_tui.backbones.protocol import Original, ProviderError, Request
from rsitax_tui.backbones.routes import PROVIDERS
from rsitax_tui.backbones.transport import Transport
from rsitax_tui.core.errors import InputError
from tests.support.billing_server import Raw

HELLO = [{"role": "user", "content": "Hello"}]
TOOLS = [{"type": "function", "function": {"name": "bash"}}]
REJECTION = Raw(400, {"error": {"message": "Field 'verbosity' is not known."}})


def written_in(api, **fields):
    body = {"model": "m", APIS[api].history_field: HELLO} | fields
    return APIS[api].request(Original(api, body, content=json.dumps(body).encode()))


@pytest.fixture
def unsent(monkeypatch):
    """The requests that would have gone out. None does."""
    requests = []

    async def keep(self, request):
        requests.append(request)
        raise ValueError("kept back")

    monkeypatch.setattr(Transport, "handle_async_request", keep)
    return requests


async def both_routes(backbone, unsent):
    unsent.clear()
    for request in (Request(HELLO), written_in("messages" if "anthropic" in backbone.info.model else "chat")):
        with pytest.raises(ProviderError):
            await backbone.complete(request)
    names = ("authorization", "x-api-key", "openai-organization")
    return [(str(sent.url), [sent.headers.get(name) for name in names]) for sent in unsent]


@pytest.mark.parametrize("name", PROVIDERS)
async def test_the_table_agrees_with_litellm(connect, unsent, monkeypatch, name):
    provider = PROVIDERS[name]
    monkeypatch.setenv(f"{name.upper()}_API_KEY", "a-key-for-the-test")
    for variable in (None, *reversed(provider.address_variables)):
        if variable:
            monkeypatch.setenv(variable, f"http://{variable.lower()}.invalid/base/")
        elif not provider.address:
            with pytest.raises(InputError, match=provider.address_variables[0]):
                await connect(f"{name}/a", api_base=None)
            continue
        litellms, ours = await both_routes(await connect(f"{name}/a", api_base=None), unsent)
        assert ours == litellms


@pytest.mark.parametrize(
    ("name", "variable"),
    [("anthropic", "ANTHROPIC_AUTH_TOKEN")]
    + [(name, variable) for name, provider in PROVIDERS.items() for variable in provider.key_variables],
)
async def test_a_key_in_another_variable_is_found(connect, unsent, monkeypatch, name, variable):
    monkeypatch.setenv(variable, "a-key-for-the-test")
    litellms, ours = await both_routes(await connect(f"{name}/a"), unsent)
    assert ours == litellms
    assert "a-key-for-the-test" in str(ours)


@pytest.mark.parametrize(
    ("api", "model", "added"),
    [
        ("responses", "openai/responses/gpt-6-luna", {"reasoning": {"effort": "high"}}),
        ("responses", "openai/o3", {"reasoning": {"effort": "high"}}),
        ("chat", "openai/o3", {"reasoning_effort": "high", "max_completion_tokens": 50_000}),
        ("chat", "deepseek/deepseek-flash", {"thinking": {"type": "enabled"}, "reasoning_effort": "high"}),
        ("messages", "anthropic/claude-sonnet-4-6", {"output_config": {"effort": "high"}}),
    ],
)
async def test_a_presets_effort_is_added_in_the_apis_own_form(server, connect, api, model, added):
    backbone = await connect("mine", backbones={"mine": {"model": model, "reasoning_effort": "high"}})
    assert (await backbone.complete(written_in(api))).original
    assert server.requests[0].body.items() >= added.items()


async def test_an_address_that_cannot_be_read_is_refused_at_once(connect):
    with pytest.raises(InputError, match="Invalid port"):
        await connect(api_base="http://127.0.0.1:port/v1")


async def outcome(backbone, request):
    try:
        return "passed" if (await backbone.complete(request)).original else "translated"
    except ProviderError as error:
        return error.fault


async def test_the_first_answer_settles_that_requests_are_passed_on(server, connect):
    backbone, turn = await connect(), written_in("chat", tools=TOOLS)
    assert await outcome(backbone, turn) == "passed"
    server.queue(REJECTION)
    assert [await outcome(backbone, turn) for _ in range(2)] == ["bad_request", "passed"]


async def test_a_rejected_first_turn_settles_that_they_are_translated(server, connect):
    backbone, turn = await connect(), written_in("chat", tools=TOOLS, verbosity="low")
    assert await outcome(backbone, written_in("chat")) == "passed"
    server.queue(REJECTION)
    assert [await outcome(backbone, turn) for _ in range(3)] == ["adjusted", "translated", "translated"]
    assert (await backbone.complete(turn)).departures == (
        "The agent's requests in Chat Completions are translated for openai/my-local.",
        "Requests reach openai/my-local without: verbosity.",
    )


async def test_a_request_that_is_rejected_in_both_forms_settles_nothing(server, connect):
    backbone, turn = await connect(), written_in("chat", tools=TOOLS)
    server.queue(REJECTION, REJECTION)
    assert [await outcome(backbone, turn) for _ in range(3)] == ["adjusted", "bad_request", "passed"]


async def test_a_passed_request_is_mended_without_being_translated(server, connect):
    history = [*HELLO, {"role": "assistant", "content": "Hi", "reasoning_content": "Hmm"}, *HELLO]
    backbone, turn = await connect(), written_in("chat", messages=history, verbosity="low")
    server.queue(Raw(400, {"error": "'messages.1': property 'reasoning_content' is unsupported"}))
    assert [await outcome(backbone, turn) for _ in range(2)] == ["adjusted", "passed"]
    assert "Hmm" not in server.requests[1].text
    assert server.requests[1].body["verbosity"] == "low"


async def test_claude_is_asked_to_cache_unless_the_agent_places_its_own_marks(server, connect):
    backbone = await connect("openrouter/anthropic/claude-sonnet-4.6")
    marked = [
        {"role": "user", "content": [{"type": "text", "text": "Hello", "cache_control": {"ttl": "1h"}}]}
    ]
    for history in ([{"role": "developer", "content": "Rules"}, *HELLO], [*marked, *HELLO]):
        await backbone.complete(written_in("chat", messages=history))
    first, second = (request.messages for request in server.requests)
    assert [message["content"][0]["cache_control"] for message in first] == [{"type": "ephemeral"}] * 2
    assert second == [*marked, *HELLO]


async def test_a_temperature_that_a_new_model_rejects_is_left_out_and_recorded(server, connect):
    backbone, request = await connect("anthropic/claude-sonnet-9-9"), Request(HELLO, temperature=0)
    server.queue(Raw(400, {"error": {"message": "`temperature` is deprecated for this model."}}))
    assert await outcome(backbone, request) == "adjusted"
    assert "without: temperature" in (await backbone.complete(request)).departures[0]
    assert "temperature" not in server.requests[1].body
    assert server.requests[1].body["max_tokens"] == backbone.info.output_tokens

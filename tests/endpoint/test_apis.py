"""Each API of an agent against each kind of provider."""

import json

import openai
import pytest

from rsitax_tui.backbones.routes import PROVIDERS as PASSING_PROVIDERS
from rsitax_tui.core.chat import text_of
from rsitax_tui.journal.events import CallStarted
from rsitax_tui.journal.reader import Journal
from tests.engine.test_providers import events, warnings_in
from tests.support.billing_server import BillingServer, Raw, Reply, event_stream
from tests.support.metered import (
    BACKBONES,
    PATHS,
    SCHEMA,
    Conversation,
    bash,
    metered,
    played_by,
    two_commands,
)
from tests.support.model import served, turn_of, write_stream
from tests.support.providers import Anthropic, DeepSeek, Mistral, OpenAI, OpenRouterClaude
from tests.support.runs import report, start

PROVIDERS = [DeepSeek, OpenAI, Anthropic, OpenRouterClaude]
IMAGE = "iVBORw0KGgo="


def finishing(api, **options):
    return lambda client: Conversation(client, api, **options).finish()


@pytest.mark.parametrize("api", PATHS)
@pytest.mark.parametrize("provider", PROVIDERS)
async def test_the_ledger_equals_the_bill_of_a_strict_provider(tmp_path, provider, api):
    async def agent(client):
        for stream in (True, False):
            await Conversation(client, api, stream=stream, task=f"Streamed: {stream}.").finish()

    with provider(two_commands) as server:
        path, halt = await metered(tmp_path, server, agent, backbone=provider.backbone)
    run = report(path)
    assert (halt.status, server.rejected, warnings_in(path)) == ("finished", [], [])
    assert run["calls"] == len(server.requests) == 6
    assert (run["tokens"]["total"], run["tokens"]["estimated"]) == (server.billed(), 0)
    assert run["usd"] == pytest.approx(server.usd(), abs=1e-8)
    assert {request.body["model"] for request in server.requests}.isdisjoint({"the-agents-choice"})
    assert text_of(server.requests[-1].messages[-1]) == "output of echo 2"


@pytest.mark.parametrize("api", PATHS)
@pytest.mark.parametrize("stream", [True, False])
async def test_a_request_and_its_reply_pass_unchanged(tmp_path, server, monkeypatch, api, stream):
    monkeypatch.setenv("ANTHROPIC_API_KEY" if api == "messages" else "OPENAI_API_KEY", "sk-provider-123")
    headers = {"anthropic-beta": "new-thing", "openai-project": "another", "cookie": "a=b"}
    sent = []
    respond = server._respond
    server._respond = lambda request: sent.append(raw := respond(request)) or raw

    async def agent(client):
        talk = Conversation(client, api, stream=stream, headers=headers, temperature=1, unheard_of={"a": [1]})
        talk.fields["max_output_tokens" if api == "responses" else "max_tokens"] = 4000
        response = await talk.post()
        (received,), (raw,) = server.requests, sent
        assert received.body == talk.body | {"model": received.body["model"]}
        assert response.content == (raw.body if stream else json.dumps(raw.body).encode())
        assert received.path.endswith(PATHS[api])
        assert received.headers["anthropic-beta"] == "new-thing"
        assert not received.headers.keys() & {"openai-project", "cookie"}
        assert "sk-provider-123" in str(received.headers)
        assert client.endpoint.token not in str(received.headers)

    path, halt = await metered(tmp_path, server, agent, backbone=BACKBONES[api])
    assert halt.status == "finished", halt.reason
    assert [call.api for call in events(path, CallStarted)] == [api]


@pytest.mark.parametrize("provider", sorted(set(PASSING_PROVIDERS) - {"anthropic"}))
async def test_each_provider_of_chat_completions_gets_the_agents_own_fields(tmp_path, server, provider):
    agent = finishing("chat", unheard_of=1)

    def reshape(request, body):
        body["usage_unasked"] = provider == "mistral"
        body["usage"] |= {"cost": 0.01} if provider == "openrouter" else {}

    server.reshape = reshape
    path, _ = await metered(tmp_path, server, agent, backbone=f"{provider}/some-model")
    assert [request.body.get("unheard_of") for request in server.requests] == [1, 1, 1]
    assert report(path)["tokens"]["total"] == server.billed()


async def test_an_agent_cannot_choose_another_model_or_pass_the_output_limit(tmp_path, server):
    thinking = {"type": "enabled", "budget_tokens": 900_000}
    agent = finishing("messages", max_tokens=1_000_000, thinking=thinking, models=["dear"], speed="fast")
    path, _ = await metered(tmp_path, server, agent, backbone=Anthropic.backbone)
    body = server.requests[0].body
    assert body["thinking"]["budget_tokens"] < body["max_tokens"] <= 65_536
    assert body["model"] == "claude-haiku-5-5"
    assert not body.keys() & {"models", "speed"}
    first = next(entry.seq for entry in Journal(path).entries() if isinstance(entry.event, CallStarted))
    assert Journal(path).request(first)["model"] == "the-agents-choice"


@pytest.mark.parametrize("limits", [{}, {"max_output_tokens": None}, {"max_output_tokens": 1e6}])
async def test_a_request_with_no_limit_may_write_no_more_than_a_budget_set_aside(tmp_path, server, limits):
    path, _ = await metered(
        tmp_path, server, finishing("responses", **limits), backbone=BACKBONES["responses"]
    )
    most = report(path)["models"]["agent"]["output_tokens"]
    assert [request.body.get("max_output_tokens") for request in server.requests] == [most] * 3


@pytest.mark.parametrize("api", ["chat", "messages"])
async def test_a_text_that_was_cut_inside_a_character_is_answered(tmp_path, server, api):
    server.queue(Raw(200, {"choices": [{"message": {"content": "Hi."}}], "usage": {"total_tokens": 9}}))

    async def agent(client):
        body = Conversation(client, api, stream=False, task="Cut \ud83d").body
        assert "Hi." in (await client.post(PATHS[api], content=json.dumps(body))).text

    _, halt = await metered(tmp_path, server, agent)
    assert halt.status == "finished", halt.reason


async def test_usage_is_metered_though_the_agent_asks_for_none(tmp_path, server):
    async def agent(client):
        response = await Conversation(client, stream_options=None).post()
        assert "echo 1" in response.text
        assert "prompt_tokens" not in response.text

    path, halt = await metered(tmp_path, server, agent)
    assert (halt.status, report(path)["tokens"]["estimated"]) == ("finished", 0)
    assert report(path)["tokens"]["total"] == server.billed()


async def test_requests_that_a_server_rejects_as_written_are_translated(tmp_path):
    agent = finishing("chat", max_completion_tokens=900)
    with Mistral(two_commands) as server:
        path, halt = await metered(tmp_path, server, agent, backbone=Mistral.backbone)
    assert (halt.status, len(server.rejected)) == ("finished", 1)
    assert report(path)["tokens"]["total"] == server.billed()
    assert f"are translated for {Mistral.backbone}" in "".join(report(path)["departures"])


@pytest.mark.parametrize("known", [True, False])
async def test_a_model_without_function_calling_gets_the_tools_as_text(tmp_path, server, known):
    def answer(request):
        if request.tools:
            return Reply(fault="no_tools")
        call = '<tool_call>\n{"name": "bash", "arguments": {"command": "ls"}}\n</tool_call>'
        return Reply(call if turn_of(request) == 1 else "Done.")

    server.answer = answer
    protocol = "text" if known else "auto"
    path, halt = await metered(tmp_path, server, finishing("messages"), tool_protocol=protocol)
    system, _, said, result = server.requests[-1].messages
    assert (halt.status, warnings_in(path)) == ("finished", [])
    assert '"name": "bash"' in system["content"]
    assert said["content"].startswith("<tool_call>")
    assert result == {"role": "user", "content": "<tool_response>\noutput of ls\n</tool_response>"}


async def test_custom_and_grouped_tools_are_translated_both_ways(tmp_path, server):
    tools = [
        {"type": "custom", "name": "apply_patch", "format": {"type": "grammar", "definition": "start: X"}},
        {
            "type": "namespace",
            "name": "team",
            "tools": [{"type": "function", "name": "ask", "parameters": SCHEMA}],
        },
        {"type": "web_search"},
    ]
    server.queue(Reply(calls=[("apply_patch", {"input": "*** Begin"}), ("team__ask", {"command": "x"})]))

    async def agent(client):
        talk = Conversation(client, "responses", stream=False, tools=tools)
        patch, ask = output = (await talk.post()).json()["output"]
        assert (patch["type"], patch["input"]) == ("custom_tool_call", "*** Begin")
        assert (ask["type"], ask["namespace"], ask["name"]) == ("function_call", "team", "ask")
        talk.history += [
            *output,
            {"type": "custom_tool_call_output", "call_id": patch["call_id"], "output": "ok"},
        ]
        await talk.post()

    _, halt = await metered(tmp_path, server, agent)
    assert halt.status == "finished", halt.reason
    request = server.requests[-1]
    names = ["apply_patch", "team__ask"]
    assert [tool["function"]["name"] for tool in request.tools] == names
    assert "start: X" in request.tools[0]["function"]["description"]
    assert [call["function"]["name"] for call in request.messages[-3]["tool_calls"]] == names


async def test_an_image_in_a_result_is_translated_and_an_address_is_not_fetched(tmp_path, server):
    async def agent(client):
        talk = Conversation(client, "messages")
        await talk.turn()
        talk.history[-1]["content"][0]["content"] = [
            {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": IMAGE}},
            {"type": "image", "source": {"type": "url", "url": f"{server.url}/picture.png"}},
        ]
        await talk.turn()

    await metered(tmp_path, server, agent)
    result, shown = server.requests[1].messages[-2:]
    assert result["content"] == "<image_url>\n[image left out]"
    assert shown["content"] == [{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{IMAGE}"}}]


async def test_openais_own_client_reads_translated_streams(tmp_path, server):
    server.answer = lambda request: bash("ls", "Looking.")

    async def agent(client):
        sdk = openai.AsyncOpenAI(
            api_key=client.endpoint.token, base_url="http://endpoint/v1", http_client=client
        )
        async with sdk.responses.stream(model="any", input="Go.") as stream:
            response = await stream.get_final_response()
        assert (response.output_text, response.output[1].arguments) == ("Looking.", '{"command": "ls"}')
        async with sdk.chat.completions.stream(
            model="any", messages=[{"role": "user", "content": "Go."}]
        ) as stream:
            message = (await stream.get_final_completion()).choices[0].message
        assert (message.content, message.tool_calls[0].function.name) == ("Looking.", "bash")

    _, halt = await metered(tmp_path, server, agent, backbone=Anthropic.backbone)
    assert halt.status == "finished", halt.reason


async def test_a_task_with_a_network_pays_for_the_providers_searches(tmp_path, server):
    usage = {"input_tokens": 9, "output_tokens": 2, "server_tool_use": {"web_search_requests": 1}}
    server.queue(
        Raw(200, {"content": [{"type": "server_tool_use"}], "stop_reason": "pause_turn", "usage": usage})
    )

    async def agent(client):
        response = await Conversation(client, "messages", stream=False).post()
        assert response.json()["stop_reason"] == "pause_turn"

    path, halt = await metered(tmp_path, server, agent, backbone=Anthropic.backbone)
    assert (halt.status, report(path)["tokens"]["total"]) == ("finished", 11)
    assert (report(path)["usd"], warnings_in(path)) == (pytest.approx(0.01, abs=1e-5), [])


@pytest.mark.parametrize("api", PATHS)
@pytest.mark.parametrize("network", ["public", "no-network"])
async def test_a_task_without_a_network_gets_no_tool_that_the_provider_runs(tmp_path, server, api, network):
    stream = write_stream(tmp_path, 1)
    with (tmp_path / "toy/job-01/task.toml").open("a") as config:
        config.write(f'[environment]\nnetwork_mode = "{network}"\n')

    async def agent(client):
        talk = Conversation(client, api)
        talk.fields["tools"] = [*talk.body["tools"], {"type": "web_search"}]
        await talk.finish()

    with played_by(agent):
        path, halt = await start(tmp_path, **served(server, stream, backbone=BACKBONES[api]))
    assert halt.status == "finished", halt.reason
    assert [len(request.tools) for request in server.requests] == [2 if network == "public" else 1] * 3
    assert ("web_search" in "".join(report(path)["departures"])) == (network == "no-network")


async def test_a_sub_agent_is_served_and_priced_as_the_model_that_it_names(tmp_path):
    async def agent(client):
        own = Conversation(client, "messages", model="claude-opus-4-7")
        await own.turn()
        headers = {"x-claude-code-agent-id": "a"}
        for model in ("claude-haiku-5-5", "claude-opus-4-7"):
            await Conversation(client, "messages", task=model, headers=headers, model=model).turn()

    with BillingServer(lambda request: Reply("Hi", input=10_000, cached=0, output=1000)) as server:
        path, _ = await metered(tmp_path, server, agent, backbone="anthropic/claude-sonnet-4-6")
    served_by = [request.body["model"].split("-")[1] for request in server.requests]
    assert served_by == ["sonnet", "haiku", "sonnet"]
    assert (report(path)["usd"], warnings_in(path)) == (pytest.approx(2 * 0.045 + 0.0015), [])


async def test_a_sub_agent_cannot_make_a_free_run_pay(tmp_path, home, server):
    (home / "settings").mkdir()
    (home / "settings/settings.toml").write_text(
        '[prices."anthropic/claude-haiku-5-5"]\ninput = 0\noutput = 0'
    )

    async def agent(client):
        await Conversation(client, "messages").turn()
        headers = {"x-claude-code-agent-id": "a"}
        await Conversation(client, "messages", task="Help.", headers=headers, model="claude-opus-4-7").turn()

    await metered(tmp_path, server, agent, backbone="anthropic/claude-haiku-5-5")
    assert [request.body["model"] for request in server.requests] == ["claude-haiku-5-5"] * 2


async def test_a_provider_gets_back_the_ids_that_an_agent_could_not_be_given(tmp_path, server):
    def reshape(request, body):
        for call in body["choices"][0]["message"].get("tool_calls", ()):
            call["id"] = f"functions.bash:{turn_of(request)}"

    server.reshape = reshape
    await metered(tmp_path, server, finishing("messages"))
    results = [message for message in server.requests[-1].messages if message["role"] == "tool"]
    assert [result["tool_call_id"] for result in results] == ["functions.bash:1", "functions.bash:2"]
    assert "provider_id" not in server.requests[-1].text


@pytest.mark.parametrize("backbone", BACKBONES.values())
async def test_a_summary_may_be_asked_for_without_the_tools(tmp_path, server, backbone):
    async def agent(client):
        talk = Conversation(client, "responses" if "claude" in backbone else "messages")
        await talk.turn()
        talk.fields["tools"] = []
        await talk.turn()

    path, halt = await metered(tmp_path, server, agent, backbone=backbone)
    assert halt.status == "finished", halt.reason
    assert [call.purpose for call in events(path, CallStarted)] == ["agent", "side"]


async def test_a_key_that_a_provider_repeats_never_reaches_the_agent(tmp_path, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-" + "provider-0123456789" * 3)
    ending = {"choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}], "debug": key}
    server.queue(
        Reply(f"It is {key}."), event_stream(ending), Raw(400, {"error": f"Too many tokens for {key}"})
    )

    async def agent(client):
        for _ in range(3):
            response = await Conversation(client).post()
            assert "provider-0123" not in response.text + str(response.headers)

    _, halt = await metered(tmp_path, server, agent)
    assert (halt.status, len(server.requests)) == ("finished", 3)

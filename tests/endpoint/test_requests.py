"""What the endpoint answers by itself, for free."""

import asyncio
import gzip
import json

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rsitax_tui.backbones.apis import APIS
from rsitax_tui.backbones.protocol import Original
from rsitax_tui.backbones.text_calls import with_tools_as_text
from rsitax_tui.backbones.tokens import count_messages
from rsitax_tui.core.chat import Usage
from rsitax_tui.engine.gateway import server as endpoint_server
from tests.support.metered import PATHS, Conversation, metered

CHAT = PATHS["chat"]


async def for_free(folder, server, agent, **spec):
    _, halt = await metered(folder, server, agent, **spec)
    assert (halt.status, server.requests) == ("finished", []), halt.reason


async def test_a_request_needs_the_token_of_its_own_rollout(tmp_path, server):
    tokens = []

    async def agent(client):
        own, body = client.endpoint.token, Conversation(client).body
        del client.headers["authorization"]
        for key in ["", "Bearer", f"Bearer {own[:-1]}", f"Bearer {own}x", "Bearer é".encode(), *tokens]:
            for path in (*PATHS.values(), "/v1/models"):
                response = await client.post(path, json=body, headers={"authorization": key})
                assert response.status_code == 401
                assert own not in response.text
        assert (await client.get("/v1/models", headers={"x-api-key": own})).status_code == 200
        tokens.append(f"Bearer {own}")

    await for_free(tmp_path, server, agent, tasks=2, parallel=1)
    assert len(set(tokens)) == 2


async def test_an_open_connection_is_no_use_after_its_rollout(tmp_path, server):
    kept = []

    async def agent(client):
        kept.append(httpx.AsyncClient(transport=httpx.AsyncHTTPTransport(uds=client.socket, verify=False)))
        kept[0].headers = client.headers
        assert (await kept[0].get("http://endpoint/v1/models")).status_code == 200

    await for_free(tmp_path, server, agent)
    with pytest.raises(httpx.TransportError):
        await kept[0].get("http://endpoint/v1/models")
    await kept[0].aclose()


async def test_other_routes_get_a_free_answer_or_a_refusal(tmp_path, server):
    async def agent(client):
        assert [model["id"] for model in (await client.get("/v1/models")).json()["data"]] == ["my-local"]
        assert (await client.get("/v1/models/any")).json()["id"] == "my-local"
        for api, path in (("messages", "messages/count_tokens"), ("responses", "responses/input_tokens")):
            counted = await client.post(f"/v1/{path}", json=Conversation(client, api).body)
            assert 300 < counted.json()["input_tokens"] < 400
        for method, path in (
            ("POST", "/v1/embeddings"),
            ("GET", "/v1/responses"),
            ("POST", "/v1/responses/compact"),
        ):
            response = await client.request(method, path, json={})
            assert response.status_code == 404
            assert "/v1/chat/completions" in response.json()["error"]["message"]

    await for_free(tmp_path, server, agent)


async def test_a_request_that_cannot_be_read_is_refused_in_its_own_api(tmp_path, server, capfd):
    async def agent(client):
        for content in (b"", b"[]", b"{", b"\xff", b"{}", b'{"messages": 3, "input": []}', b"[" * 100_000):
            for api, path in PATHS.items():
                response = await client.post(path, content=content)
                assert response.status_code == 400
                assert ("type" in response.json()) == (api == "messages")
        damaged = await client.post(CHAT, content=b"not gzip", headers={"content-encoding": "gzip"})
        assert damaged.status_code == 400
        response = await Conversation(client, "responses", previous_response_id="resp_1").post()
        assert "whole history" in response.json()["error"]["message"]
        reader, writer = await asyncio.open_unix_connection(client.socket)
        writer.write(b"not HTTP at all\r\n\r\n")
        assert b" 400 " in await reader.readline()
        writer.close()

    await for_free(tmp_path, server, agent)
    assert "Traceback" not in capfd.readouterr().err


async def test_a_request_past_the_limits_is_refused(tmp_path, server, monkeypatch):
    monkeypatch.setattr(endpoint_server, "MAX_REQUEST_BYTES", 4 * 2**20)

    async def agent(client):
        large = json.dumps(Conversation(client, task="x" * 5 * 2**20).body).encode()
        assert (await client.post(CHAT, content=large)).status_code == 413
        packed = await client.post(CHAT, content=gzip.compress(large), headers={"content-encoding": "gzip"})
        assert packed.status_code == 413
        response = await Conversation(client, "messages", task="word " * 700_000).post()
        assert response.json()["error"]["message"].startswith("prompt is too long")

    await for_free(tmp_path, server, agent)


KNOWN = """role content type text tools function name input arguments tool_calls tool_use tool_result user
assistant tool system image image_url source function_call function_call_output custom namespace reasoning
thinking summary output input_schema custom_tool_call id stop max_tokens instructions"""
WORDS = st.sampled_from(KNOWN.split())
VALUES = st.recursive(
    WORDS | st.none() | st.integers(-1, 1),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=8,
)
PARTS = st.fixed_dictionaries(
    {"type": WORDS | VALUES}, optional=dict.fromkeys(("text", "content", "name"), VALUES)
)
ITEMS = st.lists(
    st.fixed_dictionaries(
        {"role": st.sampled_from(["user", "assistant", "tool", "system", None, []])},
        optional={"content": VALUES | st.lists(PARTS, max_size=2), "type": WORDS | VALUES}
        | dict.fromkeys(("tool_calls", "tools", "output", "namespace", "function", "input_schema"), VALUES),
    ),
    max_size=3,
)


@settings(max_examples=40)
@given(ITEMS, st.dictionaries(WORDS, VALUES, max_size=3))
def test_json_of_any_shape_is_read_or_refused(items, fields):
    body = {"tools": items} | fields | {"messages": items, "input": items}
    for name, api in APIS.items():
        try:
            request = api.request(Original(name, body))
        except ValueError:
            continue
        assert count_messages(with_tools_as_text(request.messages, request.tools), request.tools) > 0
        assert list(api.events(body, api.reply(body, {"content": "Hi."}, "stop", Usage(), "tag")))

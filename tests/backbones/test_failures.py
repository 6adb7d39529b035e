import asyncio
import contextlib
import socket
from pathlib import Path

import pytest

from rsitax_tui.agent.kira import TOOLS
from rsitax_tui.backbones.protocol import ProviderError, Request
from tests.support.billing_server import Raw, Reply

HELLO = Request([{"role": "user", "content": "Hello"}], TOOLS)
ROUTES = [
    "openai/my-local",
    "deepseek-v4.1-flash",
    "gpt-6-luna",
    "openrouter/a/b",
    "anthropic/claude-sonnet-4-5",
    "gemini/gemini-2.5-flash",
    "azure_ai/a",
]
FAULTS = {
    "rate_limit": "rate_limit",
    "quota": "quota",
    "server_error": "unavailable",
    "bad_key": "auth",
    "overflow": "context_overflow",
    "no_tools": "tools_unsupported",
    "no_model": "unknown_model",
    "policy": "content_refused",
    "bad_request": "bad_request",
}


async def failure_of(backbone):
    with pytest.raises(ProviderError) as caught:
        await backbone.complete(HELLO)
    return caught.value


@pytest.mark.parametrize("name", ROUTES)
async def test_each_refusal_is_one_silent_request_with_its_own_fault(server, connect, name, capfd):
    backbone = await connect(name, api_base=server.url)
    server.answer = lambda request: pytest.fail("a second attempt")
    for number, (injected, fault) in enumerate(FAULTS.items(), start=1):
        server.queue(Reply(fault=injected, retry_after=2))
        error = await failure_of(backbone)
        assert (error.fault, error.retry_after_s, len(server.requests)) == (fault, 2, number)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", ROUTES[:4])
@pytest.mark.parametrize("fault", ["drop", "half"])
async def test_a_broken_connection_is_a_lost_reply(server, connect, name, fault):
    server.queue(Reply("Hi", fault=fault))
    assert (await failure_of(await connect(name))).fault == "lost"
    assert len(server.requests) == 1


async def test_a_hung_reply_is_lost_after_the_timeout(server, connect):
    server.queue(Reply(fault="hang"))
    error = await failure_of(await connect(reply_timeout_s=1))
    assert error.fault == "lost"
    assert "reply_timeout_s" in str(error)


async def test_a_call_can_be_cancelled(server, connect):
    server.queue(Reply(fault="hang"))
    call = asyncio.create_task((await connect()).complete(HELLO))
    while not server.requests:
        await asyncio.sleep(0.01)
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call


@pytest.mark.parametrize("name", ROUTES[:3])
async def test_no_connection_is_unavailable_and_names_the_address(connect, name):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{not_listening.getsockname()[1]}"
        error = await failure_of(await connect(name, api_base=f"http://{address}/v1"))
    assert error.fault == "unavailable"
    assert address in str(error)


async def test_https_to_a_plain_server_is_not_taken_for_a_paid_reply(server, connect):
    backbone = await connect(api_base=server.url.replace("http", "https"), reply_timeout_s=60)
    assert (await failure_of(backbone)).fault == "unavailable"


async def test_litellm_does_not_drop_a_rejected_field_and_send_again(server, connect):
    server.answer = lambda request: Raw(422, {"detail": [{"loc": ["body", "temperature"], "msg": "Extra"}]})
    with pytest.raises(ProviderError) as caught:
        await (await connect()).complete(Request(HELLO.messages, temperature=0))
    assert (caught.value.fault, len(server.requests)) == ("adjusted", 1)


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        (Raw(200, {"error": {"code": 429, "message": "Slow down"}}), "rate_limit"),
        (Raw(200, {"error": {"message": "Upstream broke"}}), "unavailable"),
        (Raw(200, b"<html>Log in</html>", {"Content-Type": "text/html"}), "unavailable"),
        (Raw(200, b'{"choices": [{"mess'), "lost"),
        (Raw(200, b""), "lost"),
        (Raw(200, {"hello": "world"}), "lost"),
        (Raw(502, b"<html>\x1b[2J\xff Bad gateway</html>", {"Content-Type": "text/html"}), "unavailable"),
    ],
)
async def test_odd_replies_are_faults_with_a_printable_message(server, connect, reply, fault):
    server.queue(reply)
    error = await failure_of(await connect())
    assert error.fault == fault
    assert str(error).isprintable()


async def test_an_echoed_key_is_in_no_message(server, connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-CANARY123\n")
    server.queue(Reply(fault="bad_key"))
    error = await failure_of(await connect())
    assert server.requests[0].headers["authorization"] == "Bearer sk-CANARY123"
    assert "CANARY" not in str(error)
    assert "OPENAI_API_KEY" in str(error)
    assert error.__cause__ is error.__context__ is None


async def test_a_key_goes_only_to_its_own_provider(server, connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-CANARY123")
    for name in ("deepseek-v4.1-flash", "openrouter/a/b", "hosted_vllm/a", "deepinfra/a", "nebius/a"):
        await (await connect(name)).complete(HELLO)
    assert not any("CANARY" in str(request.headers) for request in server.requests)


async def test_one_key_in_two_variables_serves_both_providers(server, connect, monkeypatch):
    for variable in ("OPENAI_API_KEY", "LITELLM_PROXY_API_KEY"):
        monkeypatch.setenv(variable, "sk-CANARY123")
    await (await connect("litellm_proxy/a")).complete(HELLO)
    assert server.requests[0].headers["authorization"] == "Bearer sk-CANARY123"


async def test_tools_that_litellm_cannot_send_are_not_dropped_in_silence(server, connect):
    with pytest.raises(ProviderError) as caught:
        await (await connect("perplexity/sonar")).complete(Request(HELLO.messages, TOOLS, temperature=0))
    assert (caught.value.fault, server.requests) == ("tools_unsupported", [])


async def test_a_silent_connection_is_kept_alive(server, connect):
    await (await connect()).complete(HELLO)
    port, options = int(server.url.removesuffix("/v1").rpartition(":")[2]), []
    for descriptor in Path("/dev/fd").iterdir():
        with (
            contextlib.suppress(OSError),
            socket.fromfd(int(descriptor.name), socket.AF_INET, socket.SOCK_STREAM) as connection,
        ):
            if connection.getpeername()[1:] == (port,):
                options.append(bool(connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)))
    assert options == [True]

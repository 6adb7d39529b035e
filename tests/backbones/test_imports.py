import os
import subprocess
import sys

import pytest

# Turns down, and reports, every look-up or connection other than to the port given.
WATCHED = """
import sys
def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        if "127.0.0.1" not in str(arguments[:2]) or sys.argv[1] not in str(arguments[:2]).split("raddr")[-1]:
            print("contacted", arguments)
            raise OSError
sys.addaudithook(watch)
"""
LIGHT = """
from rsitax_tui.backbones.catalog import list_backbones
from rsitax_tui.core.settings import Settings
list_backbones(Settings())
assert not {"litellm", "tiktoken", "httpx", "urllib.request"} & sys.modules.keys()
from rsitax_tui.backbones.tokens import count_text
assert count_text("hello world") == 2 and "litellm" not in sys.modules
"""
CALLS = """
import asyncio
from rsitax_tui.backbones.opening import open_backbone
from rsitax_tui.backbones.protocol import Request
from rsitax_tui.core.settings import Settings
async def main():
    for name in ("openai/my-local", "deepseek-v4.1-flash", "gpt-6-luna", "anthropic/claude-sonnet-4-5"):
        url = f"http://127.0.0.1:{sys.argv[1]}/v1"
        model = await open_backbone(name, api_base=url, tool_protocol="auto", settings=Settings(), scripts={})
        await model.complete(Request([{"role": "user", "content": "Hello"}]))
asyncio.run(main())
assert not sys.modules["tiktoken.registry"].ENCODINGS, "litellm loaded a vocabulary of its own"
"""


def output_of(program, server):
    port = server.url.removesuffix("/v1").rpartition(":")[2]
    command = [sys.executable, "-c", WATCHED + program, port]
    env = os.environ | {"LITELLM_LOG": "DEBUG", "LITELLM_LOCAL_MODEL_COST_MAP": ""}
    done = subprocess.run(command, capture_output=True, text=True, env=env)
    return done.returncode, done.stdout + done.stderr


def test_the_catalog_and_token_counts_need_neither_litellm_nor_the_network(server):
    assert output_of(LIGHT, server) == (0, "")


@pytest.mark.slow
def test_from_import_to_exit_nothing_is_printed_and_only_the_endpoint_is_contacted(server):
    assert output_of(CALLS, server) == (0, "")
    assert len(server.requests) == 4

"""The described agents themselves, where they are installed. They run only in sandboxes with no network."""

import json
import os
import shutil
from pathlib import Path

import pytest

from rsitax_tui.agent.outside.description import read_description
from rsitax_tui.agent.outside.names import shipped
from rsitax_tui.cli import main
from rsitax_tui.core.folders import settings_path
from tests.outside.support import ISOLATING, offline_stream
from tests.support.billing_server import Reply
from tests.support.model import job_of, served
from tests.support.runs import report, simulate

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

AGENTS = [pytest.param(name, marks=getattr(pytest.mark, name.replace("-", "_"))) for name in shipped()]
SAME_API = {
    "chat": "deepseek-v4.1-flash",
    "responses": "gpt-6-luna",
    "messages": "anthropic/claude-sonnet-4-6",
}
RULE = "Tickets here are closed with the verb shelve."


def in_dollars(request):
    return (3 * (request.input - request.cached) + 0.5 * request.cached + 11 * request.output) / 1e6


def in_javascript(request):
    """Under a model's name that it knows, Codex offers only a tool that runs a script."""
    ran = any(item["type"] == "custom_tool_call_output" for item in request.body["input"])
    return (
        Reply("Done.") if ran else Reply("", [("exec", 'await tools.exec_command({cmd: "touch done.txt"})')])
    )


def as_custom_calls(request, body):
    for item in body["output"]:
        if item["type"] == "function_call":
            item.update(type="custom_tool_call", input=item.pop("arguments"))


@pytest.mark.parametrize("sandbox", ISOLATING)
@pytest.mark.parametrize("agent", AGENTS)
async def test_it_finishes_a_stream_on_the_bill_and_has_the_file_only_under_fixed(
    tmp_path, server, agent, sandbox
):
    (tmp_path / "AGENTS.md").write_text(RULE)
    if agent == "codex":
        server.answer, server.reshape = in_javascript, as_custom_calls
    protocol = read_description(agent).protocol
    stream = offline_stream(tmp_path, 2, agent_timeout_s=600)
    spec = served(server, stream, agent=agent, sandbox=sandbox, backbone=SAME_API[protocol])
    settings_path().parent.mkdir(exist_ok=True)
    settings_path().write_text(f'[prices."{spec["backbone"]}"]\ninput = 3\ncached = 0.5\noutput = 11\n')

    for given in ({"method": "static"}, {"method": "fixed", "state": str(tmp_path / "AGENTS.md")}):
        server.requests.clear()
        found = report(await simulate(tmp_path, **spec | given))

        assert [(task["solved"], task["turns"]) for task in found["tasks"]] == [(True, 2)] * 2
        assert (found["calls"], found["tokens"]["total"]) == (len(server.requests), server.billed())
        assert found["tokens"]["estimated"] == 0
        assert found["usd"] == pytest.approx(sum(map(in_dollars, server.requests)))
        seen = {(request.route, job_of(request), RULE in request.text) for request in server.requests}
        assert seen == {(protocol, job, "state" in given) for job in (1, 2)}
        # Claude Code names most of its tools only in a message, and loads them when they are wanted.
        assert "WebSearch" not in json.dumps(server.requests[0].body)


@pytest.mark.codex
@pytest.mark.bubblewrap
async def test_codex_runs_commands_when_it_is_started_without_npm(tmp_path, server, monkeypatch):
    """npm's package holds the same folder that Codex's own installer unpacks."""
    launcher = Path(shutil.which("codex")).resolve()
    packaged = launcher.parents[2].rglob("vendor/*/bin/codex") if launcher.suffix == ".js" else [launcher]
    monkeypatch.setenv("PATH", str(next(iter(packaged)).parent), prepend=os.pathsep)
    server.answer, server.reshape = in_javascript, as_custom_calls
    stream = offline_stream(tmp_path, 1, agent_timeout_s=600)
    spec = served(server, stream, agent="codex", sandbox="bubblewrap", backbone=SAME_API["responses"])

    assert report(await simulate(tmp_path, **spec))["solved"] == 1


@pytest.mark.bubblewrap
@pytest.mark.parametrize("agent", AGENTS)
def test_it_passes_its_check(agent, capsys):
    assert main(["agents", "check", agent, "--sandbox", "bubblewrap"]) == 0
    assert "ok   runs a command" in capsys.readouterr().out

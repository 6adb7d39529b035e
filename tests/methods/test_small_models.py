"""A small model in Ollama, from its size to the requests that it gets."""

import pytest

from rsitax_tui.backbones.endpoints import backbone_endpoint
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.settings import Preset, Settings
from rsitax_tui.journal.events import Noticed
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.methods import State
from tests.ledger.test_origin import origin
from tests.methods.fakes import FakeLab, method, window
from tests.support.billing_server import BillingServer, Raw, Reply
from tests.support.runs import report, simulate


@pytest.fixture
def server():
    with BillingServer() as server:
        yield server


@pytest.mark.parametrize(
    ("parameters", "ability", "protocol", "preset", "compact"),
    [
        (3e9, "completion", "auto", None, True),
        (8e9, "completion", "auto", None, False),
        (3e9, "thinking", "auto", None, False),
        (3e9, "completion", "text", None, False),
        (3e9, "completion", "auto", False, False),
        (8e9, "completion", "auto", True, True),
        (8e9, "completion", "compact", False, True),
    ],
)
def test_who_gets_the_compact_agent(server, parameters, ability, protocol, preset, compact):
    server.queue(Raw(200, {"capabilities": [ability], "model_info": {"general.parameter_count": parameters}}))
    settings = Settings(backbones={"mine": Preset(model="ollama_chat/tiny", compact=preset)})
    assert backbone_endpoint("mine", server.url, protocol, settings).info.compact is compact


async def test_a_rule_goes_from_an_error_message_through_the_note_to_the_next_task(tmp_path, server):
    rule = "- To close a ticket, run: ./desk"

    def answer(request):
        last = request.messages[-1]["content"]
        if last.startswith("Failed attempts"):
            return Reply(f"{rule}\n{rule}")
        return Reply("```bash\n./desk close T-1" if last.endswith("first command:") else "DONE")

    server.answer = answer
    model = {"backbone": "openai/tiny", "api_base": server.url, "tool_protocol": "compact"}
    path = await simulate(tmp_path, stream="house-rules", limit=2, window=1, sandbox="host", **model)
    first, _, update, second, _ = server.requests
    assert (first.body["stop"], first.body["max_tokens"], "tools" in first.body) == (["\n```\n"], 200, False)
    assert "\n\n$ ./desk close T-1\nNo such verb. To close a ticket" in update.messages[0]["content"]
    assert "sandbox:" not in update.messages[0]["content"]
    assert second.messages[0]["content"].endswith(f"tasks:\n{rule}")
    assert report(path)["calls"] == 5
    notices = [entry.event.text for entry in Journal(path).outline() if isinstance(entry.event, Noticed)]
    assert "The agent is the compact one for small models, not the paper's KIRA." in notices


async def test_the_compact_agent_is_shown_by_its_name_and_filed_under_the_stored_key(tmp_path, server):
    def answer(request):
        return Reply("```bash\nls" if request.messages[-1]["content"].endswith("first command:") else "DONE")

    server.answer = answer
    model = {"backbone": "openai/tiny", "api_base": server.url, "tool_protocol": "compact"}
    path = await simulate(tmp_path, stream="house-rules", method="rrsi", limit=2, window=1, **model)
    assert open_run(path).artifacts["main/KIRA"].name == "the compact agent"


@pytest.mark.slow
async def test_a_rule_goes_through_aces_retry_and_playbook_and_is_traced_to_its_carriers(tmp_path, server):
    rule = "To close a ticket, run: ./desk"

    def answer(request):
        last = request.messages[-1]["content"]
        if last.startswith(("An attempt that failed", "Notes:")):
            return Reply(f"{rule}\nThis is because")
        return Reply("```bash\n./desk close T-1" if last.endswith("first command:") else "DONE")

    server.answer = answer
    model = {"backbone": "openai/tiny", "api_base": server.url, "tool_protocol": "compact"}
    spec = {"method": "ace", "parameters": {"retries": "1"}, "limit": 2, "window": 1, "sandbox": "host"}
    path = await simulate(tmp_path, stream="house-rules", **spec, **model)
    _, _, _, retry, _, _, second, _ = server.requests
    assert retry.messages[0]["content"].endswith(f"It taught you:\n{rule}")
    assert second.messages[0]["content"].endswith(f"tasks:\n- {rule}")
    found = origin(open_run(path), 1, rule)
    assert found.sent and [carrier.task.position for carrier in found.carriers] == [2]


async def test_the_simulated_backbone_refuses_the_compact_agent(tmp_path):
    with pytest.raises(InputError, match="cannot play the compact agent"):
        await simulate(tmp_path, tool_protocol="compact")


@pytest.mark.parametrize(
    "reply", ["<note>\nA.\n</note>", "The new note:\n<NOTE><note>A.</note></NOTE>", "```markdown\nA.\n```"]
)
async def test_a_note_is_stored_without_what_it_came_wrapped_in(reply):
    state = await method("srn").update(window([0]), State(), FakeLab({"note_update": reply}))
    assert dict(state) == {"note.md": "A."}

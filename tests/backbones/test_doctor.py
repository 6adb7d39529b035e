import pytest

from rsitax_tui.cli import main
from tests.support.billing_server import Raw, Reply
from tests.support.providers import PROVIDERS


def reading(request):
    is_first = len(request.messages) == 1
    return Reply(None, [("read_file", {"path": "code.txt"})]) if is_first else Reply("done")


@pytest.fixture
def doctor(capsys):
    def doctor(backbone, server=None):
        status = main(["doctor", "--backbone", backbone, *(["--api-base", server.url] if server else [])])
        printed = capsys.readouterr().out
        return status, {line[5:27].strip(): line[:5].strip() for line in printed.splitlines()}, printed

    return doctor


@pytest.mark.parametrize("provider", PROVIDERS)
def test_everything_works_on_each_strict_provider_for_a_few_hundred_tokens(doctor, provider):
    with provider(reading) as server:
        status, verdicts, _ = doctor(server.backbone, server)
    subjects = ["key", "tools", "reasoning passed back", "streaming", "usage", "caching", "price"]
    assert (status, verdicts) == (0, dict.fromkeys(subjects, "ok"))
    assert (len(server.requests), server.rejected) == (2, [])
    assert server.billed() < 700


def test_what_is_lacking_is_named_but_is_no_failure(doctor, server):
    server.answer = lambda request: Reply("Hi", fault="no_tools" if request.tools else "no_usage")
    status, verdicts, _ = doctor("openai/my-local", server)
    assert status == 0
    assert [verdicts[subject] for subject in ("tools", "usage", "caching", "price")] == [
        "no",
        "no",
        "?",
        "no",
    ]


def test_a_missing_or_wrong_key_fails_and_is_not_shown(doctor, server, monkeypatch):
    assert doctor("gpt-6-luna")[:2] == (1, {"key": "FAIL"})
    monkeypatch.setenv("OPENAI_API_KEY", "sk-CANARY123")
    server.queue(Reply(fault="bad_key"))
    status, verdicts, printed = doctor("gpt-6-luna", server)
    assert (status, verdicts, "CANARY" in printed) == (1, {"key": "FAIL"}, False)


def test_a_rejected_second_turn_fails_with_the_servers_words(doctor, server):
    server.answer = lambda request: Raw(400, {"error": "No way."}) if server.requests else reading(request)
    status, verdicts, printed = doctor("openai/my-local", server)
    assert (status, verdicts["second turn"], "No way." in printed) == (1, "FAIL", True)


def test_a_wrong_name_is_bad_input(doctor):
    assert doctor("simulted")[0] == 2

"""Files, learned state and memory on their way to an outside agent, and what they are seen to cost."""

import csv
import re
from pathlib import Path

import pytest

from rsitax_tui.core.agent_files import AgentPlaces
from rsitax_tui.core.chat import text_of
from rsitax_tui.core.errors import InputError
from rsitax_tui.engine.loop.placing import FilePlacer
from rsitax_tui.engine.loop.rollout_files import RolloutFiles
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ledger.memory_writes import writes_to
from rsitax_tui.ledger.verdict import verdict_of
from rsitax_tui.reports.exports import export_files, find_state
from rsitax_tui.reports.flat import as_csv
from rsitax_tui.reports.records import call_records
from rsitax_tui.sandboxes.protocol import SandboxSpec
from rsitax_tui.sandboxes.providers import open_provider
from tests.methods.test_own_files import PICTURE, write
from tests.support import reading_agent
from tests.support.billing_server import BillingServer, Reply
from tests.support.model import (
    NEVER_SATISFIED,
    VERIFIER,
    completing,
    job_of,
    served,
    turn_of,
    typing,
    write_stream,
)
from tests.support.reading_agent import describe
from tests.support.runs import report, resume, simulate, start

OWN_FILES = {
    "AGENTS.md": "Always indent with tabs, whatever the file has.\n",
    "lib/AGENTS.md": "Keep lib small.\n",
    "absent/AGENTS.md": "For a folder that the task lacks.\n",
    ".claude/skills/zip/SKILL.md": "---\nname: zip\ndescription: Packs files into an archive\n---\nZip.\n",
    ".claude/skills/zip/go": "#!/bin/sh\r\necho RAN\r\n",
    ".claude/skills/zip/logo.png": PICTURE,
    ".claude/skills/idle/SKILL.md": "---\nname: idle\ndescription: Is never of any use\n---\nIdle.\n",
}
SANDBOXES = [
    "host",
    *(
        pytest.param(name, marks=[getattr(pytest.mark, name), pytest.mark.slow])
        for name in ("bubblewrap", "docker")
    ),
]


@pytest.fixture
def server():
    with BillingServer() as running:
        yield running


def plays(server, *turns, by_job=None):
    """Each turn is one command or several. MEMORY stands for the folder that the agent names."""

    def answer(request):
        if not request.tools:
            return Reply("Make done.txt first.")
        script, turn = by_job[job_of(request)] if by_job else turns, turn_of(request)
        if turn > len(script):
            return Reply("Done.")
        memory = re.search(r"memory is in (\S+)\.", text_of(request.messages[0]))[1]
        commands = [script[turn - 1]] if isinstance(script[turn - 1], str) else script[turn - 1]
        return Reply("", [("bash", {"command": each.replace("MEMORY/", f"{memory}/")}) for each in commands])

    server.answer = answer


def outputs(server):
    return [text_of(message) for message in server.requests[-1].messages if message["role"] == "tool"]


def graded(path):
    return Journal(path).text(open_run(path).tasks[0].outcome.verifier_log).partition("VERIFIER")[0]


def stream_with(folder, files, **options):
    stream = write_stream(folder, 1, **options)
    write(Path(stream, "job-01/environment/files"), files)
    return stream


@pytest.mark.parametrize("sandbox", SANDBOXES)
async def test_the_files_reach_the_model_are_costed_and_are_gone_at_grading(tmp_path, server, sandbox):
    verifier = VERIFIER.replace("echo VERIFIER", "find . -not -path './.git*' | sort; echo VERIFIER")
    spec = served(server, stream_with(tmp_path, {"lib/a": ""}, verifier=verifier), sandbox=sandbox)
    spec["agent"] = describe(tmp_path)
    look = "cat lib/TOY.md; ls; .toy/skills/zip/go; wc -c < .toy/skills/zip/logo.png"
    plays(server, "cat .toy/skills/zip/SKILL.md", look, "touch done.txt")
    static = await simulate(tmp_path, **spec)
    bare, server.requests = server.requests, []
    fixed = await simulate(
        tmp_path, **spec | {"method": "fixed", "state": str(write(tmp_path / "own", OWN_FILES))}
    )

    assert "with tabs" in text_of(server.requests[0].messages[0])
    assert "with tabs" not in bare[0].text + text_of(server.requests[0].messages[1])
    assert outputs(server)[1].split() == ["Keep", "lib", "small.", "README", "TOY.md", "lib", "RAN", "8"]
    assert graded(fixed) == graded(static)
    extra = verdict_of([(open_run(fixed), open_run(static))]).extra.tokens
    assert extra.carry == 4 * (server.requests[0].input - bare[0].input)
    idle, used = report(fixed)["skills"]
    assert [(skill["listed"], skill["opened"]) for skill in (idle, used)] == [(1, 0), (1, 1)]
    assert 0 < idle["listing_tokens"] < used["listing_tokens"] < extra.carry


@pytest.mark.parametrize("own", [{}, {"TOY.md": "The task's own.\n"}], ids=["new", "added to"])
async def test_git_in_the_task_never_sees_the_files(tmp_path, own):
    provider = await open_provider("host", simulated=True, portable=True)
    try:
        task_files = write(tmp_path / "task", {"a": "", **own})
        sandbox = await provider.start(SandboxSpec(portable_files=task_files), lambda line: None)

        async def run(command):
            return (await sandbox.run(command, timeout_s=60)).output

        await run("git init -q . && git add -A && git commit -qm Start")
        files = {"TOY.md": "Ours.\n", ".toy/skills/a [b]/SKILL.md": "", "a": "Never replaces the task's."}
        placer = FilePlacer(RolloutFiles(AgentPlaces("TOY.md", ".toy/skills"), files), sandbox, None)
        await placer.place({})
        work = "touch b; git add -A; git commit -qm Work; git show --name-only --format=; cat a TOY.md"
        assert await run(work) == "b\n" + "The task's own.\n\n" * bool(own) + "Ours.\n"
        await run("echo Mine. >> TOY.md")
        await placer.remove()
        after = await run("git status --short --ignored; ls -A; cat TOY.md 2>/dev/null")
        assert after == (" M TOY.md\n.git\nTOY.md\na\nb\nThe task's own.\nMine.\n" if own else ".git\na\nb\n")
    finally:
        await provider.close()


@pytest.mark.parametrize("edit", ["", "Mine.\n"])
async def test_an_imported_page_is_todays_only_while_the_agent_works(tmp_path, edit):
    provider = await open_provider("host", simulated=True, portable=True)
    try:
        old = write(tmp_path / "task", {"a.md": "Old.\n\nSame.\n", "b.md": "Old.\n"})
        sandbox = await provider.start(SandboxSpec(portable_files=old), lambda line: None)
        files = {"TOY.md": "@a.md and b.md", "a.md": "New.\n\nSame.\n", "b.md": "New.\n"}
        placer = FilePlacer(RolloutFiles(AgentPlaces("TOY.md"), files), sandbox, None)
        await placer.place({})
        during = await sandbox.run(f"cat a.md b.md; printf '{edit}' >> a.md", timeout_s=60)
        await placer.remove()
        after = await sandbox.run("cat *.md", timeout_s=60)
        assert (during.output, after.output) == ("New.\n\nSame.\nOld.\n", f"Old.\n\nSame.\n{edit}Old.\n")
    finally:
        await provider.close()


async def test_a_script_that_the_task_is_to_write_is_not_handed_over(tmp_path, server):
    plays(server, "scripts/lint.py; ls scripts")
    stream = write_stream(tmp_path, 1)
    write(Path(stream, "job-01/solution/files"), {"scripts/new.py": ""})
    scripts = dict.fromkeys(["scripts/lint.py", "scripts/new.py"], "#!/bin/sh\necho RAN\n")
    own = write(tmp_path / "own", {"TOY.md": "Run scripts/lint.py and scripts/new.py.", **scripts})
    await simulate(
        tmp_path, **served(server, stream, agent=describe(tmp_path), method="fixed", state=str(own))
    )
    assert outputs(server)[0].split() == ["RAN", "lint.py"]


async def test_the_report_says_which_parts_the_requests_held(tmp_path, server):
    plays(server, "cat lib/TOY.md; head -2 web/TOY.md")
    long = "".join(f"This is rule number {number} of the web folder.\n" for number in range(9))
    files = {
        "TOY.md": "- idle: A namesake\n# Tabs\nAlways indent with tabs.\n# Tests\nRun fast tests first.\n",
        "CLAUDE.md": "Only another agent reads this.",
        "lib/TOY.md": "Keep lib small.",
        "web/TOY.md": long,
        ".toy/skills/zip/SKILL.md": OWN_FILES[".claude/skills/zip/SKILL.md"],
        ".claude/skills/idle/SKILL.md": OWN_FILES[".claude/skills/idle/SKILL.md"],
    }
    stream = stream_with(tmp_path, {"lib/a": "", "web/a": ""})
    spec = served(server, stream, agent=describe(tmp_path), method="fixed")
    path = await simulate(tmp_path, **spec, state=str(write(tmp_path / "own", files)))
    found = report(path)
    assert {part["name"]: (part["sent"], part["whole"]) for part in found["reach"]} == {
        **dict.fromkeys(["section Tabs", "section Tests", "file lib/TOY.md", "skill zip"], (1, 1)),
        **dict.fromkeys(["file CLAUDE.md", "skill idle"], (0, 0)),
        "file web/TOY.md": (1, 0),
    }
    assert [(skill["name"], skill["listed"]) for skill in found["skills"]] == [("idle", 0), ("zip", 1)]
    assert "no effect: file CLAUDE.md, skill idle." in found["caveats"][-2]
    assert "only some of the text of file web/TOY.md" in found["caveats"][-1]


async def test_our_own_agent_is_told_the_files_and_its_skills_are_counted(tmp_path, server):
    read = typing("cat /sandbox/skills/zip/SKILL.md lib/AGENTS.md; /sandbox/skills/zip/go\n")
    server.answer = lambda request: read if turn_of(request) == 1 else completing()
    spec = served(server, stream_with(tmp_path, {"lib/a": ""}), method="fixed")
    path = await simulate(tmp_path, **spec, state=str(write(tmp_path / "own", OWN_FILES)))
    assert all(text in server.requests[0].text for text in ("with tabs", "lib/AGENTS.md", "Packs files"))
    assert all(text in server.requests[1].text for text in ("Zip.", "Keep lib small.", "RAN"))
    assert [(skill["name"], skill["opened_in"]) for skill in report(path)["skills"]] == [
        ("idle", []),
        ("zip", [1]),
    ]


async def test_a_helper_that_is_sent_the_file_carries_it_too(tmp_path, server):
    plays(server, f"HELPER=1 python3 {reading_agent.__file__} 'Help me.'")
    works = server.answer
    server.answer = lambda request: (
        Reply("No.") if request.messages[1]["content"] == "Help me." else works(request)
    )
    spec = served(server, write_stream(tmp_path, 1), agent=describe(tmp_path), method="fixed")
    run = open_run(await simulate(tmp_path, **spec, state=str(write(tmp_path / "own", OWN_FILES))))
    assert (run.tasks[0].outcome.turns, run.tasks[0].step.carried.copies) == (2, 3)


async def test_a_skill_is_opened_by_the_agents_own_tool_and_not_by_talk_of_it(tmp_path, server):
    server.queue(Reply("I could read .toy/skills/idle/SKILL.md.", [("Skill", {"skill": "zip"})]))
    spec = served(server, write_stream(tmp_path, 1), agent=describe(tmp_path), method="fixed")
    path = await simulate(tmp_path, **spec, state=str(write(tmp_path / "own", OWN_FILES)))
    rows = csv.DictReader(as_csv([open_run(path)], "skills").splitlines())
    assert [(row["name"], row["opens"], row["simulated"]) for row in rows] == [
        ("idle", "0", "false"),
        ("zip", "1", "false"),
    ]


async def test_an_agent_that_never_reads_its_file_is_found_out(tmp_path, server):
    plays(server)
    spec = served(server, write_stream(tmp_path, 1), agent=describe(tmp_path, instructions="WRONG.md"))
    path = await simulate(
        tmp_path, **spec | {"method": "fixed", "state": str(write(tmp_path / "own", OWN_FILES))}
    )
    assert any("never sent WRONG.md to its model" in caveat for caveat in report(path)["caveats"])


@pytest.mark.parametrize(("places", "message"), [({}, 0), ({"instructions": None, "skills": None}, 1)])
async def test_a_learned_note_reaches_any_agent_and_exports_as_its_file(tmp_path, server, places, message):
    plays(server)
    stream = write_stream(tmp_path, 2, verifier=NEVER_SATISFIED)
    spec = served(server, stream, agent=describe(tmp_path, **places), method="srn", window=1)
    run = open_run(await simulate(tmp_path, **spec))
    holders = ["Make done.txt first." in text_of(each) for each in server.requests[-1].messages]
    assert holders == [message == 0, message == 1]
    (repo := tmp_path / "repo").mkdir()
    (repo / "README.md").touch()
    export_files(run, find_state(run, None)[1], repo)
    assert (repo / ("AGENTS.md" if places else "TOY.md")).read_text() == "Make done.txt first.\n"
    with pytest.raises(InputError, match="nothing is overwritten"):
        export_files(run, find_state(run, None)[1], repo)


async def test_learned_skills_go_in_the_agents_folder_and_are_listed_once(tmp_path, server):
    plays(server)
    state = write(tmp_path / "state", {"zip/SKILL.md": OWN_FILES[".claude/skills/zip/SKILL.md"]})
    spec = served(server, write_stream(tmp_path, 1), agent=describe(tmp_path), method="evoskill")
    run = open_run(await simulate(tmp_path, **spec, state=str(state)))
    assert server.requests[0].text.count("Packs files") == 1
    assert list(export_files(run, run.version.state, tmp_path / "out").files) == [".toy/skills/zip/SKILL.md"]


@pytest.mark.parametrize(
    ("method", "places", "cause"),
    [
        ("meta-harness", {}, "rewriting the code of our own agent"),
        ("rrsi", {}, "rewriting the code of our own agent"),
        ("agent-memory", {"memory": None}, "toy has none"),
        ("agent-memory", None, "kira has none"),
    ],
)
async def test_a_method_that_cannot_work_with_the_agent_says_why(tmp_path, method, places, cause):
    with pytest.raises(InputError, match=cause):
        await start(tmp_path, method=method, agent="kira" if places is None else describe(tmp_path, **places))


REMEMBERS = {
    1: ["touch done.txt", "mkdir -p MEMORY/ && echo 'The first lesson of them all.' > MEMORY/MEMORY.md"],
    2: ["cat MEMORY/MEMORY.md", ["touch done.txt", "echo 'And a second lesson, too.' >> MEMORY/MEMORY.md"]],
    3: ["touch done.txt"],
}


async def test_agent_memory_is_kept_taxed_and_resumed(tmp_path, server):
    plays(server, by_job=REMEMBERS)
    spec = served(server, write_stream(tmp_path, 3), agent=describe(tmp_path), method="agent-memory")
    path, halt = await start(tmp_path, **spec, max_tokens=650)
    assert (halt.cause, open_run(path).done) == ("budget", 1)
    await resume(path, max_tokens=10**6)

    run, found = open_run(path), report(path)
    assert "The first lesson of them all.\nAnd a second" in text_of(server.requests[-1].messages[0])
    assert [update["changed"] for update in found["updates"]] == [True, True, False]
    assert found["tokens"]["total"] == server.billed() == sum(call["tokens"] for call in call_records(run))
    only_wrote, also_worked = server.requests[1], server.requests[-4]
    first, second, third = (update["tokens"] for update in found["updates"])
    assert (first, third, found["tokens"]["write"]) == (only_wrote.tokens, 0, first + second)
    assert 0 < second < also_worked.output
    assert [call["tokens"] for call in call_records(run) if call["category"] == "write"] == [first]
    assert [artifact["used_by"] for artifact in found["artifacts"]] == [[2], [3]]
    assert any("split into work and tax is an estimate" in caveat for caveat in found["caveats"])


async def test_under_another_method_the_memory_starts_empty(tmp_path, server):
    plays(server, by_job=REMEMBERS)
    path = await simulate(
        tmp_path, **served(server, write_stream(tmp_path, 2), agent=describe(tmp_path), parallel=1)
    )
    assert not any("first lesson" in text_of(request.messages[0]) for request in server.requests)
    assert report(path)["tokens"]["tax"] == 0


@pytest.mark.parametrize(
    ("name", "arguments", "writes"),
    [
        ("Write", {"file_path": "/m/a.md", "content": "x"}, True),
        ("Write", {"file_path": "/app/a.md", "content": "See /m/a.md"}, False),
        ("Read", {"file_path": "/m/a.md"}, False),
        ("apply_patch", {"input": "*** Begin Patch\n*** Add File: /m/a.md\n+x"}, True),
        ("apply_patch", "*** Begin Patch\n*** Update File: /m/a.md\n+x", True),
        ("Bash", {"command": "cat > '/m/a.md' <<EOF\nx\nEOF"}, True),
        ("Bash", {"command": "cd /m && echo x >> a.md"}, True),
        ("Bash", {"command": "cat /m/a.md 2>/dev/null; cd /m; ls 2>&1"}, False),
        ("Bash", {"command": "cat /m/a.md > notes.md"}, False),
        ("Bash", {"command": "cp /m/a.md notes.md"}, False),
        ("shell", {"command": ["bash", "-c", "sed -i s/a/b/ /m/a.md"]}, True),
    ],
)
def test_writing_memory_is_told_from_reading_it(name, arguments, writes):
    assert writes_to("/m", name, arguments) is writes

"""Whole runs of a tiny outside agent, against a server that keeps its own bill."""

import re
import signal
import subprocess
from pathlib import Path

import pytest

from rsitax_tui.cli import main
from rsitax_tui.core.errors import InputError
from rsitax_tui.engine.setup.sweep import SweepLimits, read_grid
from rsitax_tui.ledger.caveats import caveats, run_caveats
from rsitax_tui.ledger.labels import run_labels
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ledger.study import Study
from tests.outside.support import ISOLATING, describe, offline_stream, printed, running
from tests.sandboxes.support import KEY, Sleeper, containers_of, docker, eventually
from tests.support.billing_server import Reply
from tests.support.model import as_options, diligent, is_agent, job_of, served, turn_of, write_stream
from tests.support.runs import Forked, report, resume, simulate, start, wait_until

EVERY_KIND = ["host", *ISOLATING]


def options(folder, server, tasks=1, *, agent=None, agent_timeout_s=120, **spec):
    stream = offline_stream(folder, tasks, agent_timeout_s=agent_timeout_s)
    return served(server, stream, agent=agent or describe(folder), **spec)


def endings(path):
    return [task.outcome.ending for task in open_run(path).tasks if task.outcome]


@pytest.mark.parametrize("sandbox", EVERY_KIND)
async def test_each_task_has_a_fresh_home_and_no_key(tmp_path, server, monkeypatch, sandbox):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.answer = running("cat ~/.tiny/settings; ls ~/left; touch ~/left done.txt; env")
    settings = '[files]\n"~/.tiny/settings" = "model={model}\\n"'
    agent = describe(tmp_path, tail=settings)
    path = await simulate(tmp_path, **options(tmp_path, server, 2, agent=agent, sandbox=sandbox, parallel=1))

    found = report(path)
    assert (found["agent"], found["solved"], found["tokens"]["total"]) == ("tiny", 2, server.billed())
    outputs = [printed(request) for request in server.requests if turn_of(request) == 2]
    assert [output.split("\n")[0] for output in outputs] == ["model=my-local"] * 2
    assert all("No such file" in output and "TOKEN=" in output and KEY not in output for output in outputs)
    assert {request.headers["authorization"] for request in server.requests} == {f"Bearer {KEY}"}


@pytest.mark.parametrize(("make_stream", "told"), [(offline_stream, True), (write_stream, False)])
async def test_only_a_task_without_a_network_adds_the_offline_arguments(tmp_path, server, make_stream, told):
    # The tiny agent takes its argument for the task.
    agent = describe(tmp_path, offline=["no search"])
    await simulate(tmp_path, **served(server, make_stream(tmp_path, 1), agent=agent))
    assert (server.requests[0].messages[0]["content"] == "no search") == told


@pytest.mark.parametrize("command", [["./run"], ["./run", "{task}"]])
async def test_the_task_arrives_as_it_is_written(tmp_path, server, command):
    text = "--help {token} $(touch done.txt) `x` \"a\" 'b' \\n é\n\nsecond line"
    spec = options(tmp_path, server, agent=describe(tmp_path, command=command))
    Path(spec["stream"], "job-01/instruction.md").write_text(text)
    await simulate(tmp_path, **spec)

    assert server.requests[0].messages[0]["content"] == text


async def test_a_task_too_long_for_an_argument_goes_by_standard_input(tmp_path, server):
    spec = options(tmp_path, server, agent=describe(tmp_path, command=["./run", "{task}"]))
    Path(spec["stream"], "job-01/instruction.md").write_text("word " * 30_000)
    assert "Leave {task} out" in (await start(tmp_path, **spec))[1].reason

    describe(tmp_path)
    assert report(await simulate(tmp_path, **spec))["solved"] == 1


@pytest.mark.docker
async def test_an_image_needs_no_python_and_its_user_no_home(tmp_path, server):
    script = r"""
    body='{"model": "any", "messages": [{"role": "user", "content": "I am '$(id -u)'"}]}'
    exec 3<>"/dev/tcp/127.0.0.1/${BASE##*:}"
    printf 'POST /v1/chat/completions HTTP/1.0\r\nAuthorization: Bearer %s\r\nContent-Length: %s\r\n\r\n%s' \
        "$TOKEN" "${#body}" "$body" >&3
    grep -q Done. <&3 && ! command -v python3 && touch ~/file done.txt
    """
    agent = describe(tmp_path, mount=[], command=["bash", "-c", script], env={"BASE": "{url}"})
    stream = offline_stream(tmp_path, 1, tail='user = "nobody"')
    steps = "RUN rm -f /usr/bin/python* /usr/local/bin/python*\nWORKDIR /app\nRUN chmod 777 .\n"
    Path(stream, "job-01/environment/Dockerfile").write_text(f"FROM python:3.12-slim\n{steps}")
    path = await simulate(tmp_path, **served(server, stream, agent=agent, sandbox="docker"))

    assert report(path)["solved"] == 1
    assert server.requests[0].messages[0]["content"] == "I am 65534"


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (
            {"command": ["bash", "-c", "echo Log in first, $TOKEN; exit 3"]},
            "status 3.*Log in first, <redacted>",
        ),
        ({"command": ["bash", "-c", "echo usage: tiny"]}, "It exited. Its last output: usage: tiny"),
        ({"command": ["bash", "-c", "sleep 1000"]}, "did not connect within 1 s"),
        ({"env": {"TOKEN": "my-own-key", "UNUSED": "{token}"}}, "The endpoint turned it away"),
    ],
)
async def test_an_agent_that_never_begins_gets_no_score(tmp_path, server, monkeypatch, keys, cause):
    monkeypatch.setattr("rsitax_tui.engine.loop.outside.FIRST_CONNECTION_S", 1 if "1 s" in cause else 120)
    path, halt = await start(tmp_path, **options(tmp_path, server, agent=describe(tmp_path, **keys)))

    assert halt.bad_input and not path.exists() and not server.requests
    assert re.search(f"nothing was scored.*{cause}", halt.reason)


async def test_a_crash_after_some_work_is_graded_and_named(tmp_path, server):
    server.answer = lambda request: running("touch done.txt" if job_of(request) == 1 else "ls")(request)
    agent = describe(tmp_path, env={"AT_THE_END": "echo Out of luck; exit 7"})
    run = open_run(await simulate(tmp_path, **options(tmp_path, server, 2, agent=agent)))

    assert ([task.status for task in run.tasks], run.solved, run.scored) == (["solved", "failed"], 1, 2)
    assert run.tasks[1].outcome.detail == "It exited with status 7. Its last output: Out of luck"
    assert not any(task.aborted for task in run.tasks)


async def test_an_agent_that_crashes_on_every_task_stops_the_run_early(tmp_path, server):
    server.answer = lambda request: Reply("Done.")
    agent = describe(tmp_path, env={"AT_THE_END": "echo No module named rich; exit 1"})
    path, halt = await start(tmp_path, **options(tmp_path, server, 20, agent=agent, parallel=1))

    assert (halt.status, endings(path), len(server.requests)) == ("failed", ["crashed"] * 3, 3)
    assert "No module named rich" in halt.reason


async def test_an_agent_that_dies_of_a_full_context_has_failed_the_task(tmp_path, server):
    server.answer = lambda request: (
        running("ls")(request) if turn_of(request) == 1 else Reply(fault="overflow")
    )
    path = await simulate(tmp_path, **options(tmp_path, server))

    (task,) = report(path)["tasks"]
    assert (endings(path), task["solved"], task["error"]) == (["crashed"], False, None)


def in_the_background(sleeper):
    """In a session of its own, as agents start their tools."""
    return f"python3 -c 'import os; os.setsid(); os.system(\"exec {sleeper.command}\")' &>/dev/null &"


@pytest.mark.parametrize("sandbox", EVERY_KIND)
async def test_an_agent_that_loops_ends_at_the_turn_limit(tmp_path, server, sandbox):
    sleeper = Sleeper()
    server.answer = running(f"touch done.txt; {in_the_background(sleeper)}", forever=True)
    path = await simulate(tmp_path, **options(tmp_path, server, sandbox=sandbox, max_turns=4))

    assert (endings(path), report(path)["solved"], len(server.requests)) == (["turn_limit"], 1, 4)
    assert report(path)["tokens"]["total"] == server.billed()
    assert sleeper.count() == 0


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", EVERY_KIND)
async def test_an_agent_that_never_exits_ends_at_the_time_limit(tmp_path, server, sandbox):
    sleeper = Sleeper()
    agent = describe(tmp_path, env={"AT_THE_END": f"trap '' TERM HUP; {sleeper.command}; true"})
    path = await simulate(
        tmp_path, **options(tmp_path, server, agent=agent, sandbox=sandbox, agent_timeout_s=8)
    )

    assert (endings(path), report(path)["solved"]) == (["time_limit"], 1)
    assert report(path)["tokens"]["total"] == server.billed()
    assert sleeper.count() == 0


@pytest.mark.parametrize("sandbox", EVERY_KIND)
async def test_a_budget_stops_the_agent_and_the_run_resumes(tmp_path, server, sandbox):
    sleeper = Sleeper()
    server.answer = running(in_the_background(sleeper), forever=True, input=900, output=100)
    path, halt = await start(tmp_path, **options(tmp_path, server, 2, sandbox=sandbox, max_tokens=5000))

    assert (halt.cause, endings(path), sleeper.count()) == ("budget", [], 0)
    assert report(path)["tokens"]["total"] == server.billed() == 5000

    server.answer = running("touch done.txt")
    assert (await resume(path, max_tokens=10**6)).status == "finished"
    assert (report(path)["solved"], report(path)["tokens"]["total"]) == (2, server.billed())


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", EVERY_KIND)
async def test_kill_9_leaves_no_process_and_no_call_off_the_ledger(tmp_path, server, sandbox):
    sleeper, marker = Sleeper(), Sleeper().command.replace(" ", "-")
    work = running(in_the_background(sleeper))
    server.answer = lambda request: work(request) if turn_of(request) == 1 else Reply(fault="hang")
    agent = describe(tmp_path, command=["./run", marker])
    spec = options(tmp_path, server, agent=agent, sandbox=sandbox)
    run = Forked(tmp_path, "run", *as_options(spec), "--out", path := tmp_path / "killed.rsitax")
    wait_until(lambda: len(server.requests) == 2 and sleeper.count() == 1)
    owner = containers_owner(marker) if sandbox == "docker" else None
    run.send_signal(signal.SIGKILL)
    run.wait()

    await eventually(lambda: sleeper.count() == 0 and marker not in all_processes())
    await eventually(lambda: not (owner and containers_of(owner)))
    assert report(path)["calls"] == 2 and report(path)["tokens"]["estimated"] > 0

    server.answer = running("touch done.txt")
    assert (await resume(path)).status == "finished"
    tokens = report(path)["tokens"]
    assert (report(path)["calls"], tokens["total"] - tokens["estimated"]) == (4, server.reported())


def all_processes():
    return subprocess.check_output(["ps", "-A", "-ww", "-o", "args="], text=True, errors="replace")


def containers_owner(marker):
    """Of the container in which a process has this in its command."""
    for container in docker("ps", "-q", "--filter", "label=rsitax.owner"):
        if marker in subprocess.run(["docker", "top", container], capture_output=True, text=True).stdout:
            (owner,) = docker("inspect", "-f", '{{index .Config.Labels "rsitax.owner"}}', container)
            assert len(containers_of(owner)) == 2
            return owner
    raise AssertionError("no container runs the agent")


async def test_resuming_with_a_changed_or_missing_agent(tmp_path, server):
    server.answer = running("touch done.txt", input=900, output=100)
    path, _ = await start(tmp_path, **options(tmp_path, server, 2, max_tokens=1500, parallel=1))
    program = tmp_path / "agent/run"
    source = program.read_text()

    program.unlink()
    with pytest.raises(InputError, match="tiny is not installed"):
        await resume(path, max_tokens=10**6)
    describe(tmp_path)
    program.write_text(f"{source}# A later version.\n")
    with pytest.raises(InputError, match="changes to the agent tiny"):
        await resume(path, max_tokens=10**6)
    assert (await resume(path, max_tokens=10**6, allow_changes=True)).status == "finished"
    serious = [caveat.text for caveat in run_caveats(open_run(path)) if caveat.serious]
    assert any("changes to the agent tiny" in text for text in serious)


async def test_an_agent_that_updates_itself_stops_the_run(tmp_path, server):
    server.answer = running(f"echo '# updated' >> {tmp_path}/agent/run")
    path, halt = await start(tmp_path, **options(tmp_path, server, 2, parallel=1))

    assert "tiny was changed or updated" in halt.reason
    assert endings(path) == ["completed"]


async def test_what_cannot_work_is_refused_before_it_starts(tmp_path, server):
    spec = options(tmp_path, server)
    with pytest.raises(InputError, match="cannot run on a Ray cluster"):
        await start(tmp_path, **spec, ray_address="127.0.0.1:1")
    with pytest.raises(InputError, match=r"ANTHROPIC_API_KEY.*subscription login cannot be metered"):
        await start(tmp_path, **spec | {"backbone": "anthropic/claude-sonnet-4-6", "api_base": None})
    with pytest.raises(InputError, match="Did you mean 'claude-code'"):
        await start(tmp_path, **spec | {"agent": "claude"})


@pytest.mark.bubblewrap
async def test_an_isolating_sandbox_refuses_another_system_and_a_mount_of_the_tests(tmp_path, server):
    spec = options(tmp_path, server, sandbox="bubblewrap")
    (tmp_path / "agent/run").write_bytes(b"\xcf\xfa\xed\xfe")
    with pytest.raises(InputError, match="a program for macOS"):
        await start(tmp_path, **spec)
    describe(tmp_path, mount=[".."])
    with pytest.raises(InputError, match="holds the stream"):
        await start(tmp_path, **spec)


async def test_a_method_is_judged_against_static_under_its_own_agent(tmp_path, server):
    server.answer = lambda request: diligent(request) if is_agent(request) else running("ls")(request)
    spec = options(tmp_path, server)
    chosen = [{"agent": "kira"}, {}, {"method": "srn"}]
    runs = [open_run(await simulate(tmp_path, **spec | each)) for each in chosen]

    assert run_labels(runs) == ["Static · kira", "Static · tiny", "SRN · tiny"]
    assert [verdict.pairs for verdict in Study(runs).verdicts] == [[(runs[2], runs[1])]]
    assert caveats(runs[:2])[0].startswith("The agents differ: kira, tiny (")
    assert caveats(runs[1:]) == []


def test_a_sweep_finds_a_description_beside_its_file(tmp_path):
    grid = 'streams = ["repo-mini"]\nbackbones = ["simulated"]\nmethods = ["static"]\n'
    (tmp_path / "grid.toml").write_text(f'{grid}agents = ["KIRA", "Claude Code", "agent/tiny.toml"]')
    agent = describe(tmp_path)

    points = read_grid(tmp_path / "grid.toml", SweepLimits()).points
    assert [point.spec.agent for point in points] == ["kira", "claude-code", str(Path(agent).resolve())]


def test_agents_check_says_what_works_and_what_does_not(tmp_path, capsys):
    assert main(["agents", "check", describe(tmp_path), "--sandbox", "host"]) == 0
    assert "ok   runs a command" in capsys.readouterr().out

    assert main(["agents", "check", describe(tmp_path, instructions="RULES.md"), "--sandbox", "host"]) == 1
    assert re.search("FAIL gets instructions +It did not read RULES.md", capsys.readouterr().out)

    broken = describe(tmp_path, command=["bash", "-c", "echo No licence"])
    assert main(["agents", "check", broken, "--sandbox", "host"]) == 1
    assert re.search("FAIL reaches the model +tiny never .*No licence\n", capsys.readouterr().out)

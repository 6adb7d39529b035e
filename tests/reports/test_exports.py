import json
import os
import subprocess

import pytest

from rsitax_tui.core.chat import Price, Usage
from rsitax_tui.engine.setup.given import read_state
from rsitax_tui.journal.events import CallEnded, Spend
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.reports.exports import export_atif
from tests.support.journals import SEED_HARNESS, RunFile
from tests.support.runs import simulate

HARBOR_PYTHON = os.environ.get("RSITAX_TEST_HARBOR_PYTHON")
VALIDATE = """
import sys
from harbor.utils.trajectory_validator import TrajectoryValidator
for path in sys.argv[1:]:
    validator = TrajectoryValidator()
    assert validator.validate(path), (path, validator.errors)
"""


def exported(run, folder):
    assert export_atif(run, folder) == len(list(folder.iterdir()))
    return {path.name: json.loads(path.read_text()) for path in sorted(folder.iterdir())}


def tokens_of(trajectory):
    metrics = [step["metrics"] for step in trajectory["steps"] if "metrics" in step]
    totals = trajectory["final_metrics"]
    for name in ("prompt_tokens", "completion_tokens", "cached_tokens"):
        assert sum(step[name] for step in metrics) == totals[f"total_{name}"]
    return totals["total_prompt_tokens"] + totals["total_completion_tokens"]


@pytest.fixture
def troubled(tmp_path):
    """Has a rollout with no call, a lost reply, broken arguments, a side call, a re-run and a kill."""
    file = RunFile(tmp_path / "troubled.rsitax", (6,), price=Price(input=1, output=2))
    file.end(file.start_task(), Spend(), solved=False)
    step = file.start_task()
    call = file.send(step, 70)
    lost = Usage(input=70, estimated=True)
    file.writer.append(CallEnded(step=step, call=call, usage=lost, finish_reason="lost", error="closed"))
    broken = {"role": "assistant", "tool_calls": [{"function": {"name": "run", "arguments": '{"cmd": "ls'}}]}
    usage, call = Usage(input=1000, cached=800, output=50), file.send(step, 70, base=call, keep=1)
    file.writer.append(CallEnded(step=step, call=call, usage=usage, reply=file.writer.put_json(broken)))
    spend = Spend(input=1070, cached=800, output=50, estimated=70, calls=2) + file.talk(
        step, 500, purpose="summary"
    )
    file.end(step, spend, solved=True)
    file.tasks("11", turns=3)
    with file.update():
        candidate = file.artifact("Candidate")
        file.ask("proposal_edit", candidate, 9999)
        file.rerun("candidate_smoke", candidate, 30)
        file.propose(candidate, {"harness.py": "line\r\n€"}, "rejected")
    file.send(file.start_task(), estimate=7)
    file.close()
    return file.run


def test_tokens_sum_to_the_ledgers_whatever_went_wrong(troubled, tmp_path):
    files = exported(troubled, tmp_path / "atif")
    assert [tokens_of(trajectory) for trajectory in files.values()] == [0, 1620, 100, 30, 100, 7]
    assert sum(map(tokens_of, files.values())) == troubled.spend.tokens - 9999
    assert [trajectory["extra"]["ending"] for trajectory in files.values()][-2:] == [
        "completed",
        "interrupted",
    ]
    (call,) = next(step["tool_calls"] for step in files["2-task-2.json"]["steps"] if "tool_calls" in step)
    assert (call["arguments"], call["extra"]) == ({}, {"unparsed_arguments": '{"cmd": "ls'})


async def test_a_real_rollout_reads_as_the_model_saw_it(tmp_path):
    run = open_run(await simulate(tmp_path, method="static", limit=1))
    (trajectory,) = exported(run, tmp_path / "atif").values()
    opening, first, *others = trajectory["steps"]
    assert (opening["source"], {step["source"] for step in (first, *others)}) == ("user", {"agent"})
    assert first["observation"]["results"][0]["source_call_id"] == first["tool_calls"][0]["tool_call_id"]
    assert tokens_of(trajectory) == run.spend.tokens and "SIMULATED" in trajectory["notes"]
    assert len(trajectory["agent"]["tool_definitions"]) == 3


@pytest.mark.skipif(not HARBOR_PYTHON, reason="set RSITAX_TEST_HARBOR_PYTHON to a Python that has Harbor")
async def test_harbor_accepts_every_file(troubled, hostile, tmp_path):
    real = open_run(await simulate(tmp_path, method="static", limit=1))
    for number, run in enumerate((troubled, hostile, real)):
        export_atif(run, tmp_path / str(number))
    command = [HARBOR_PYTHON, "-c", VALIDATE, *tmp_path.glob("*/*.json")]
    subprocess.run(command, check=True, env={**os.environ, "HARBOR_TELEMETRY": "0"})


def test_a_task_name_cannot_choose_where_its_file_goes(hostile, tmp_path):
    files = exported(hostile, tmp_path / "deep" / "atif")
    assert len(files) == len(list(tmp_path.rglob("*.json"))) == 5
    assert [trajectory["extra"]["task"] for trajectory in files.values()] == [
        task.name for task in hostile.tasks
    ]


@pytest.mark.parametrize(
    ("at", "source"), [("v0", SEED_HARNESS), ("0", SEED_HARNESS), (" candidate", "line\r\n€")]
)
def test_any_state_is_written_exactly(cli, troubled, tmp_path, at, source):
    assert cli("export", troubled.path, "--state", tmp_path / "state", "--at", at)[0] == 0
    assert (tmp_path / "state" / "harness.py").read_bytes() == source.encode()


def test_the_newest_state_reads_back_with_its_digest(cli, hostile, tmp_path):
    assert "Wrote state v1 (1 file)" in cli("export", hostile.path, "--state", tmp_path / "state")[2]
    assert read_state(tmp_path / "state", "any", ["*"]).digest == hostile.versions[1].state.digest


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Say what to export"),
        (["--atif", "new", "--at", "v1"], "Add --state"),
        (["--state", "new", "--at", "v7"], "Its versions are v0 to v0"),
        (["--state", "new", "--at", "candidat"], "Did you mean 'Candidate'?"),
        (["--state", "new", "--atif", "new/inside"], "holds nothing else"),
        (["--atif", "new", "--state", "mine"], "nothing is overwritten"),
        (["--atif", "mine/work.txt"], "nothing is overwritten"),
        (["--atif", "mine/work.txt/inside"], "cannot be written"),
    ],
)
def test_a_bad_export_writes_nothing(cli, troubled, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "work.txt").write_text("mine")
    before = sorted(tmp_path.rglob("*"))
    status, _, err = cli("export", troubled.path, *arguments)
    assert status == 2 and message in err
    assert sorted(tmp_path.rglob("*")) == before

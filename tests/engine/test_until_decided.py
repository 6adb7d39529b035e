"""`run --until-decided`, through the command."""

import json
import re
import shlex

import pytest

from rsitax_tui.cli import main
from rsitax_tui.journal.library import delete_run, saved_runs
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.reports.render import render
from tests.support.billing_server import Reply
from tests.support.model import as_options, completing, diligent, job_of, served, write_stream

USAGE = {"input": 900, "output": 100, "cached": 0}


@pytest.fixture
def command(tmp_path, server):
    """Two chains of 15 tasks. Without the file, the model fails those with odd numbers."""

    def answer(request):
        solves = "DONE-TXT" in request.text or job_of(request) % 2 == 0
        return diligent(request, **USAGE) if solves else completing(**USAGE)

    server.answer = answer
    (tmp_path / "AGENTS.md").write_text("## Files\nThe file is called DONE-TXT.\n## Manners\nBe polite.\n")
    stream = write_stream(tmp_path, 15, 15)
    spec = served(server, stream, method="static,fixed", state=str(tmp_path / "AGENTS.md"))
    return ["run", *as_options(spec), "--until-decided"]


def outcome():
    """The verdict on the saved runs, which are then deleted, and the runs."""
    runs = [open_run(path) for path in saved_runs()]
    (verdict,) = json.loads(render(runs, "json"))["verdicts"]
    for run in runs:
        delete_run(run.path)
    return {key: verdict[key] for key in ("choice", "wins", "losses", "tasks", "summary")}, runs


def test_it_stops_at_a_lead_with_the_same_verdict_however_it_is_run(command, capsys):
    assert main([*command, "--parallel", "1"]) == 0
    assert "against Static: Use Fixed AGENTS.md (a choice, not proof)." in capsys.readouterr().out
    in_turn, runs = outcome()
    tasks = in_turn["choice"]["tasks"]
    assert in_turn["choice"]["use"] == "method" and tasks < 27
    assert [(run.status, run.done) for run in runs] == [("finished", tasks)] * 2
    names = [task.name for task in runs[0].tasks[:tasks]]
    assert names != sorted(names) and min(names) <= "job-15" < max(names)

    assert main([*command, "--max-tokens", "20k"]) == 3
    (resume,) = map(shlex.split, re.findall(r"rsitax-tui (resume .*)", capsys.readouterr().err))
    assert main(["resume", str(saved_runs()[0])]) == 2
    assert shlex.join(resume) in capsys.readouterr().err
    assert main([*resume, "--max-tokens", "none"]) == 0
    assert main(["fork", str(saved_runs()[0]), "--after", "1"]) == 2
    resumed, runs = outcome()
    assert {**resumed, "summary": ""} == {**in_turn, "summary": ""}
    assert all(tasks <= run.done <= tasks + 3 for run in runs)


def test_it_can_choose_between_a_file_and_the_same_without_a_part(command):
    assert main([*command, "--method", "fixed", "--without", "Files"]) == 0
    runs = [open_run(path) for path in saved_runs()]
    first, second = (json.loads(render(order, "json"))["verdicts"] for order in (runs, runs[::-1]))
    assert first == second
    assert outcome()[0]["summary"].startswith("Use Fixed AGENTS.md (a choice")


def test_a_run_stops_when_its_rival_fails(command, server):
    server.answer = lambda request: (
        diligent(request) if "DONE-TXT" in request.text else Reply(fault="bad_key")
    )
    assert main([*command, "--parallel", "2"]) == 1
    assert max(open_run(path).done for path in saved_runs()) == 2


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["--method", "static,srn"], "--state DIR --freeze"),
        (["--method", "static"], "two arms"),
        (["--method", "static,srn,ace", "--freeze"], "two arms"),
    ],
)
def test_what_cannot_be_decided_is_refused(capsys, options, advice):
    assert main(["run", "--until-decided", *options]) == 2
    assert advice in capsys.readouterr().err
    assert not saved_runs()


def test_a_frozen_state_may_race(tmp_path):
    (tmp_path / "note.md").write_text("Check your work.")
    options = ["--method", "static,srn", "--state", str(tmp_path / "note.md"), "--freeze", "--limit", "2"]
    assert main(["run", "--until-decided", *options]) == 0
    assert outcome()[0]["choice"] == {"use": None, "tasks": 2}


def test_no_task_is_skipped_beside_a_rival_that_finished_far_ahead(command, server):
    def lacking_the_file(reply):
        server.answer = lambda request: completing() if "DONE-TXT" in request.text else reply

    lacking_the_file(Reply(fault="bad_key"))
    assert main([*command, "--limit", "4", "--parallel", "8"]) == 1
    assert sorted(open_run(path).status for path in saved_runs()) == ["failed", "finished"]
    lacking_the_file(completing())
    # The first request is slow, so that the second task ends before the first.
    server.queue(completing(delay_s=2))
    (failed,) = (path for path in saved_runs() if open_run(path).status == "failed")
    assert main(["resume", str(failed), "--parallel", "2"]) == 0
    assert open_run(failed).done == len(open_run(failed).tasks)

import contextlib
import shutil
import signal
import sqlite3
import time

import pytest

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import settings_path
from rsitax_tui.engine.jobs import Fork
from rsitax_tui.journal.lock import is_live
from rsitax_tui.journal.writer import JournalWriter
from rsitax_tui.ledger.loading import open_run
from tests.support.billing_server import BillingServer, Reply
from tests.support.model import (
    as_options,
    diligent,
    job_of,
    own_method,
    served,
    stopped_midway,
    turn_of,
    typing,
    write_stream,
)
from tests.support.runs import Forked, carry_out, report, resume, simulate, slow_except, start, wait_until


def held_in_task_3(folder, server):
    """The command, with five tasks, and its file, once it waits for a reply that never comes."""
    server.answer = lambda r: Reply(fault="hang") if (job_of(r), turn_of(r)) == (3, 2) else diligent(r)
    path = folder / "run.rsitax"
    spec = served(server, write_stream(folder, 5), parallel=1, out=path)
    process = Forked(folder, "run", *as_options(spec))
    wait_until(lambda: any(request.fault == "hang" for request in server.requests))
    server.answer = diligent
    return process, path


@pytest.mark.parametrize(
    ("sent", "status", "reason"),
    [
        (signal.SIGKILL, -9, "without warning"),
        (signal.SIGINT, 130, "Ctrl-C"),
        pytest.param(signal.SIGTERM, 130, "SIGTERM", marks=pytest.mark.slow),
        pytest.param(signal.SIGHUP, 130, "terminal was closed", marks=pytest.mark.slow),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
async def test_a_signalled_run_says_what_happened_and_resumes_with_its_spend(
    tmp_path, server, sent, status, reason
):
    process, path = held_in_task_3(tmp_path, server)
    process.send_signal(sent)
    process.wait()

    before = open_run(path)
    assert (process.poll(), before.status, before.done) == (status, "interrupted", 2)
    assert reason in before.reason
    assert "Traceback" not in process.output
    assert before.spend.total.estimated > 0

    assert (await resume(path)).status == "finished"
    after = open_run(path)
    assert after.spend.total.estimated == before.spend.total.estimated
    assert after.spend.tokens - after.spend.total.estimated == server.reported()
    assert [job_of(request) for request in server.requests] == [1] * 3 + [2] * 3 + [3] * 5 + [4] * 3 + [5] * 3
    assert after.elapsed_s() > before.elapsed_s() > 0
    assert [file.name for file in tmp_path.glob("run.*")] == ["run.rsitax"]


async def test_a_live_run_can_be_read_but_refuses_a_second_writer(tmp_path, server):
    process, path = held_in_task_3(tmp_path, server)
    try:
        assert (report(path)["status"], len(report(path)["tasks"])) == ("running", 2)
        with pytest.raises(InputError, match="being written by another process"):
            await resume(path)
        assert is_live(path)
    finally:
        process.send_signal(signal.SIGTERM)
        process.wait()


async def test_a_full_disk_ends_the_run_with_the_cause_and_it_resumes(tmp_path, server, monkeypatch):
    checkpoint = JournalWriter.checkpoint

    def then_fill_the_disk(writer):
        checkpoint(writer)
        writer._database.execute("PRAGMA max_page_count = 1")

    with monkeypatch.context() as full:
        full.setattr(JournalWriter, "checkpoint", then_fill_the_disk)
        path, halt = await start(tmp_path, **served(server, write_stream(tmp_path, 6), parallel=1))

    assert (halt.status, halt.cause) == ("failed", "disk")
    assert "disk is full" in open_run(path).reason
    assert (await resume(path)).status == "finished"
    assert report(path)["solved"] == 6
    assert report(path)["calls"] == len(server.requests)


async def test_resuming_a_finished_run_changes_nothing(tmp_path):
    path = await simulate(tmp_path, limit=1)
    before = path.read_bytes()
    assert Forked(tmp_path, "resume", path).wait() == 0
    assert path.read_bytes() == before


async def test_an_edited_task_is_noticed_and_goes_on_record_if_allowed(tmp_path, server):
    path = await stopped_midway(tmp_path, server)
    (tmp_path / "toy/job-02/instruction.md").write_text("This is job-02. Something else.")

    with pytest.raises(InputError, match=r"the stream \(in job-02\).*--allow-changes"):
        await resume(path, max_tokens=10**6)
    assert (await resume(path, max_tokens=10**6, allow_changes=True)).status == "finished"
    assert [notice.kind for notice in open_run(path).notices if "job-02" in notice.text] == ["warning"]


async def test_another_list_of_tasks_is_never_resumed(tmp_path, server):
    path = await stopped_midway(tmp_path, server)
    write_stream(tmp_path, 3)
    with pytest.raises(InputError, match="no longer has this run's tasks"):
        await resume(path, allow_changes=True)


async def test_an_edited_method_is_noticed(tmp_path, server):
    path = await stopped_midway(tmp_path, server, method=own_method(tmp_path))
    own_method(tmp_path, '"Think harder."')
    with pytest.raises(InputError, match="changes to the method"):
        await resume(path, max_tokens=10**6)


async def test_changed_sampling_is_noticed_but_prices_stay_as_the_run_has_them(tmp_path, server):
    def preset(temperature, price):
        settings_path().parent.mkdir(exist_ok=True)
        settings_path().write_text(
            f'[backbones.mine]\nmodel = "openai/my-local"\ntemperature = {temperature}\n'
            f"price = {{ input = {price}, output = {price} }}"
        )

    preset(0.5, 1)
    path = await stopped_midway(tmp_path, server, backbone="mine")
    preset(0.7, 1)
    with pytest.raises(InputError, match="the settings of mine"):
        await resume(path, max_tokens=10**6)
    preset(0.5, 100)
    await resume(path, max_tokens=10**6)
    assert report(path)["usd"] == pytest.approx(server.billed() / 1e6)


async def test_a_replay_that_diverges_stops_and_says_so(tmp_path, server):
    path = await stopped_midway(tmp_path, server, method=own_method(tmp_path, "str(random.random())"))
    billed = server.billed()
    halt = await resume(path, max_tokens=10**6)

    assert "is not what it was the first time" in halt.reason
    assert server.billed() == billed == report(path)["tokens"]["total"]


async def test_a_method_that_raises_fails_the_run_with_a_log(tmp_path, server, home):
    spec = served(server, write_stream(tmp_path, 2), window=1, method=own_method(tmp_path, "1 / 0"))
    path, halt = await start(tmp_path, **spec)

    (log,) = (home / "data/logs").iterdir()
    assert (halt.status, report(path)["status"], report(path)["solved"]) == ("failed", "failed", 1)
    assert "ZeroDivisionError" in halt.reason
    assert str(log) in halt.reason
    assert "mine.py" in log.read_text()


async def test_a_finished_update_that_asks_under_another_name_is_not_paid_again(tmp_path, server):
    path = await stopped_midway(tmp_path, server, method=own_method(tmp_path))
    billed, source = server.billed(), tmp_path / "mine.py"
    source.write_text(source.read_text().replace('"thought"', '"reflection"'))
    halt = await resume(path, max_tokens=10**6, allow_changes=True)

    assert "is not what it was the first time" in halt.reason
    assert server.billed() == billed


async def test_a_method_that_exits_fails_the_run(tmp_path, server):
    method = own_method(tmp_path, "__import__('sys').exit(0)")
    _, halt = await start(tmp_path, **served(server, write_stream(tmp_path, 2), window=1, method=method))
    assert (halt.status, "sys.exit" in halt.reason) == ("failed", True)


def test_repeated_ctrl_c_ends_a_method_that_blocks(tmp_path, server):
    method = own_method(tmp_path, "open('began', 'w').close() or __import__('time').sleep(200)")
    spec = served(server, write_stream(tmp_path, 2), window=1, method=method, out=tmp_path / "run.rsitax")
    process = Forked(tmp_path, "run", *as_options(spec))
    wait_until((tmp_path / "began").exists)
    wait_until(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None)

    assert process.poll() == -signal.SIGINT
    assert report(tmp_path / "run.rsitax")["status"] == "interrupted"


async def test_a_fork_follows_an_endpoint_that_has_moved(tmp_path, server):
    path = await simulate(tmp_path, **served(server, write_stream(tmp_path, 2)))
    before = len(server.requests)
    with BillingServer(diligent) as moved:
        assert Forked(tmp_path, "fork", path, "--after", 1, "--api-base", moved.url).wait() == 0
    assert (len(server.requests), len(moved.requests)) == (before, before / 2)


@pytest.mark.parametrize(
    "edit",
    [
        lambda tests: (tests / "test.sh").write_text("exit 0"),
        shutil.rmtree,
        lambda tests: (tests / "more").touch(),
    ],
    ids=["edited", "removed", "added"],
)
@pytest.mark.parametrize("during", slow_except([1, 2], 2), ids=["before its turn", "while it runs"])
async def test_a_task_that_is_changed_under_a_live_run_stops_it(tmp_path, server, edit, during):
    stream, tests = write_stream(tmp_path, 2), tmp_path / "toy/job-02/tests"

    def answer(request):
        if (job_of(request), turn_of(request)) == (during, 2):
            edit(tests)
        return diligent(request)

    server.answer = answer
    path, halt = await start(tmp_path, **served(server, stream, parallel=1))
    assert (halt.status, "job-02" in halt.reason, "--allow-changes" in halt.reason) == ("failed", True, True)
    assert [task["name"] for task in report(path)["tasks"]] == ["job-01"]


async def test_a_task_that_is_only_saved_again_does_not_stop_a_live_run(tmp_path, server):
    stream = write_stream(tmp_path, 2)
    server.answer = lambda request: (tmp_path / "toy/job-02/tests/test.sh").touch() or diligent(request)
    assert report(await simulate(tmp_path, **served(server, stream, parallel=1)))["solved"] == 2


async def test_an_edit_to_a_module_that_a_method_imports_is_noticed(tmp_path, server):
    (tmp_path / "my_prompts").mkdir()
    (tmp_path / "my_prompts/__init__.py").write_text("from .words import PROMPT")
    (tmp_path / "my_prompts/words.py").write_text("PROMPT = 'Think.'")
    method = own_method(tmp_path, "PROMPT")
    with (tmp_path / "mine.py").open("a") as file:
        file.write("from my_prompts import PROMPT\n")
    path = await stopped_midway(tmp_path, server, method=method)

    (tmp_path / "my_prompts/words.py").write_text("PROMPT = 'Think harder.'")
    with pytest.raises(InputError, match="changes to the method"):
        await resume(path, max_tokens=10**6)


@pytest.mark.parametrize("given", ["skills={'a/SKILL.md': %s}", "harness=lab.seed_harness + '#' + %s"])
async def test_a_briefing_whose_skills_or_harness_differ_is_noticed(tmp_path, given):
    (tmp_path / "mine.py").write_text(
        "import random\nfrom rsitax_tui.methods import Briefing, Method\nclass Mine(Method):\n"
        f"    async def brief(self, task, state, lab): return Briefing({given % 'str(random.random())'})"
    )
    path = await simulate(tmp_path, method=f"{tmp_path}/mine.py", limit=2, sandbox="host")
    (halt,) = (await carry_out(Fork(parent=path, after=1))).values()
    assert "is not what it was the first time" in halt.reason


@pytest.mark.slow
@pytest.mark.real_sandbox
def test_time_spent_suspended_is_not_charged_to_a_task(tmp_path, server):
    server.queue(
        typing(f"touch {tmp_path}/began; until [ -e {tmp_path}/go ]; do sleep 0.1; done; touch done.txt\n")
    )
    spec = served(server, write_stream(tmp_path, 1, agent_timeout_s=10), out=tmp_path / "run.rsitax")
    process = Forked(tmp_path, "run", *as_options(spec))
    wait_until((tmp_path / "began").exists)
    process.send_signal(signal.SIGSTOP)
    time.sleep(11)
    process.send_signal(signal.SIGCONT)
    (tmp_path / "go").touch()

    assert process.wait() == 0
    assert open_run(tmp_path / "run.rsitax").task(1).outcome.ending == "completed"


async def test_a_live_run_that_is_renamed_still_has_one_writer(tmp_path, server):
    process, path = held_in_task_3(tmp_path, server)
    (tmp_path / "elsewhere").mkdir()
    moved = path.rename(tmp_path / "elsewhere/renamed.rsitax")
    try:
        assert is_live(moved)
        with pytest.raises(InputError, match="being written by another process"):
            await resume(moved)
    finally:
        process.send_signal(signal.SIGTERM)
        process.wait()

    assert (report(moved)["status"], "Traceback" in process.output) == ("interrupted", False)
    assert (await resume(moved)).status == "finished"
    assert report(moved)["tokens"]["total"] - report(moved)["tokens"]["estimated"] == server.reported()
    assert not list(tmp_path.glob("run.*"))


async def test_a_run_file_copied_without_its_log_holds_its_spend_and_says_what_it_may_lack(tmp_path, server):
    process, path = held_in_task_3(tmp_path, server)
    copy = tmp_path / "copy.rsitax"
    try:
        wait_until(lambda: open_run(shutil.copy(path, copy)).spend.tokens > server.reported())
    finally:
        process.send_signal(signal.SIGKILL)
        process.wait()

    assert "may lack" in open_run(copy).reason
    assert (await resume(copy)).status == "finished"
    assert any("may lack" in notice.text for notice in open_run(copy).notices)


async def test_a_damaged_run_is_refused_before_a_byte_of_it_changes(tmp_path, server):
    path = await stopped_midway(tmp_path, server)
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE texts SET body = x'00' WHERE id = (SELECT max(id) FROM texts)")
    before = path.read_bytes()
    with pytest.raises(InputError, match=r"damaged.*left unchanged"):
        await resume(path, max_tokens=10**6)
    assert path.read_bytes() == before

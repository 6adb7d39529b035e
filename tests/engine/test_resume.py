import signal

import pytest

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import settings_path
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
    write_stream,
)
from tests.support.runs import command, report, resume, simulate, spawn, start, wait_until


def held_in_task_3(folder, server, **options):
    """The command, with five tasks, and its file, once it waits for a reply that never comes."""
    server.answer = lambda r: Reply(fault="hang") if (job_of(r), turn_of(r)) == (3, 2) else diligent(r)
    path = folder / "run.rsitax"
    spec = served(server, write_stream(folder, 5), parallel=1, out=path)
    process = spawn("run", *as_options(spec), **options)
    wait_until(lambda: any(request.fault == "hang" for request in server.requests))
    server.answer = diligent
    return process, path


@pytest.mark.parametrize(
    ("sent", "status", "reason"),
    [
        (signal.SIGKILL, -9, "without warning"),
        (signal.SIGINT, 130, "Ctrl-C"),
        (signal.SIGTERM, 130, "SIGTERM"),
        (signal.SIGHUP, 130, "terminal was closed"),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
async def test_a_signalled_run_says_what_happened_and_resumes_with_its_spend(
    tmp_path, server, sent, status, reason
):
    process, path = held_in_task_3(
        tmp_path, server, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)
    )
    process.send_signal(sent)
    _, errors = process.communicate()

    before = open_run(path)
    assert (process.returncode, before.status, before.done) == (status, "interrupted", 2)
    assert reason in before.reason
    assert "Traceback" not in errors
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
        process.terminate()
        process.communicate()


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
    assert command("resume", path).returncode == 0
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
    process = spawn("run", *as_options(spec), cwd=tmp_path)
    wait_until((tmp_path / "began").exists)
    wait_until(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None)

    assert process.returncode == -signal.SIGINT
    assert report(tmp_path / "run.rsitax")["status"] == "interrupted"


async def test_a_fork_follows_an_endpoint_that_has_moved(tmp_path, server):
    path = await simulate(tmp_path, **served(server, write_stream(tmp_path, 2)))
    before = len(server.requests)
    with BillingServer(diligent) as moved:
        assert command("fork", path, "--after", 1, "--api-base", moved.url).returncode == 0
    assert (len(server.requests), len(moved.requests)) == (before, before / 2)

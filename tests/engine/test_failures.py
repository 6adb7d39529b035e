"""A fault of the disk or the machine never lowers a score."""

import errno
from typing import get_args

import pytest

from rsitax_tui.agent.host import HarnessEnd
from rsitax_tui.backbones.protocol import Fault
from rsitax_tui.cli import main
from rsitax_tui.core.errors import DiskFull, InputError
from rsitax_tui.engine.failures import PROVIDER_FAULTS
from rsitax_tui.engine.loop import harness
from rsitax_tui.sandboxes.sandbox import ShellSandbox
from tests.support.model import VERIFIER, as_options, diligent, job_of, served, turn_of, typing, write_stream
from tests.support.runs import report, resume, simulate, start


def outcomes(path):
    return ["error" if task["error"] else task["solved"] for task in report(path)["tasks"]]


def test_every_provider_fault_has_a_row():
    assert set(PROVIDER_FAULTS) == set(get_args(Fault))


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (OSError(errno.EMFILE, "Too many open files"), "sandbox"),
        (TimeoutError(errno.ETIMEDOUT, "Connection timed out"), "sandbox"),
        (OSError(errno.ENOSPC, "No space left on device"), "disk"),
        (MemoryError("no memory"), "error"),
        (ValueError("our own parsing"), "error"),
    ],
    ids=lambda value: getattr(value, "args", [value])[-1],
)
async def test_a_lasting_fault_stops_the_run_with_its_cause_and_it_resumes(
    tmp_path, server, monkeypatch, error, cause
):
    async def broken(*_):
        raise error

    with monkeypatch.context() as patched:
        patched.setattr(harness, "run_harness", broken)
        path, halt = await start(tmp_path, **served(server, write_stream(tmp_path, 1)))

    assert (halt.status, halt.cause, error.args[-1] in halt.reason, outcomes(path)) == (
        "failed",
        cause,
        True,
        [],
    )
    await resume(path)
    assert outcomes(path) == [True]


@pytest.mark.parametrize(("crashes", "expected"), [(1, [True, True]), (4, [False, True])])
async def test_our_agent_is_started_again_after_a_crash_and_scored_if_it_keeps_crashing(
    tmp_path, server, monkeypatch, crashes, expected
):
    left = [HarnessEnd("crashed", "KeyError")] * crashes

    async def crashing(*arguments, run=harness.run_harness):
        return left.pop() if left else await run(*arguments)

    monkeypatch.setattr(harness, "run_harness", crashing)
    path = await simulate(tmp_path, **served(server, write_stream(tmp_path, 2), parallel=1))
    assert outcomes(path) == expected


@pytest.mark.bubblewrap
async def test_a_jail_that_has_stopped_working_is_not_blamed_on_an_edited_harness(tmp_path, monkeypatch):
    async def dead_on_arrival(*_):
        return HarnessEnd("crashed", "Creating new namespace failed")

    (tmp_path / "state").mkdir()
    (tmp_path / "state/harness.py").write_text("# Edited.")
    monkeypatch.setattr("rsitax_tui.agent.host.run_harness", dead_on_arrival)
    monkeypatch.setattr(harness, "run_harness", dead_on_arrival)
    monkeypatch.setattr("rsitax_tui.engine.loop.context.RunContext.only_simulated_edits", True)
    path, halt = await start(tmp_path, method="meta-harness", state=str(tmp_path / "state"), limit=1)
    assert (halt.cause, "namespace" in halt.reason, outcomes(path)) == ("sandbox", True, [])


@pytest.mark.parametrize("stays_full", [True, False])
@pytest.mark.real_sandbox
async def test_a_full_sandbox_disk_is_retried_and_stops_the_run_if_it_lasts(
    tmp_path, server, monkeypatch, stays_full
):
    failed = []

    async def upload(self, files, folder, upload=ShellSandbox.upload):
        if job_of(server.requests[-1]) == 2 and (stays_full or not failed):
            failed.append(files)
            raise DiskFull("tar: test.sh: Cannot write: No space left on device")
        await upload(self, files, folder)

    with monkeypatch.context() as full:
        full.setattr(ShellSandbox, "upload", upload)
        path, halt = await start(tmp_path, **served(server, write_stream(tmp_path, 3), parallel=1))

    assert (halt.cause, outcomes(path)) == (("disk", [True]) if stays_full else (None, [True] * 3))
    if stays_full:
        await resume(path)
    assert (outcomes(path), report(path)["accuracy"]) == ([True] * 3, 1)
    assert report(path)["tokens"]["total"] == server.billed()


@pytest.mark.parametrize(
    ("fillers", "roomy", "expected", "cause"),
    [({1}, True, ["error", True], None), ({1, 2}, True, ["error"], "disk"), ({1}, False, [], "disk")],
    ids=["one task", "a second task", "a small disk"],
)
@pytest.mark.real_sandbox
async def test_a_task_that_keeps_filling_a_disk_with_room_is_an_error(
    tmp_path, server, monkeypatch, fillers, roomy, expected, cause
):
    async def require_room(self, kilobytes):
        if await self.download("filler", 1) is not None or (kilobytes > 1024 and not roomy):
            raise DiskFull("The sandbox's disk is full.")

    def answer(request):
        fills = job_of(request) in fillers and turn_of(request) == 1
        return typing("touch filler; echo No space left on device\n") if fills else diligent(request)

    server.answer = answer
    monkeypatch.setattr(ShellSandbox, "_require_room", require_room)
    path, halt = await start(tmp_path, **served(server, write_stream(tmp_path, 2), parallel=1))
    assert (outcomes(path), halt.cause) == (expected, cause)
    assert report(path)["tokens"]["total"] == server.billed()


def broken_until(path):
    return f"[ -e {path} ] || exit\n{VERIFIER}"


@pytest.mark.real_sandbox
def test_a_finished_run_offers_to_redo_its_errors(tmp_path, server, capsys):
    stream, path = (
        write_stream(tmp_path, 2, verifier=broken_until(tmp_path / "mended")),
        tmp_path / "run.rsitax",
    )
    assert main(["run", *map(str, as_options(served(server, stream, out=path)))]) == 0
    assert (
        f"2 tasks ended in an error. To try again: rsitax-tui resume {path} --redo-errors"
        in capsys.readouterr().err
    )

    (tmp_path / "mended").touch()
    assert (main(["resume", str(path)]), outcomes(path)) == (0, ["error"] * 2)
    assert (main(["resume", str(path), "--redo-errors"]), outcomes(path)) == (0, [True] * 2)
    assert (report(path)["status"], report(path)["solved"], report(path)["accuracy"]) == ("finished", 2, 1)


@pytest.mark.real_sandbox
async def test_an_error_that_an_update_has_read_needs_a_fork(tmp_path, server):
    stream = write_stream(tmp_path, 3, verifier=broken_until(tmp_path / "mended"))
    path = await simulate(tmp_path, **served(server, stream, method="srn", window=2))
    (tmp_path / "mended").touch()

    await resume(path, redo_errors=True)
    assert outcomes(path) == ["error", "error", True]
    with pytest.raises(InputError, match=r"rsitax-tui fork .* --after 0"):
        await resume(path, redo_errors=True)

import asyncio
import shutil
from itertools import count

import pytest

from rsitax_tui.core.errors import InputError
from rsitax_tui.engine.jobs import Fork
from rsitax_tui.ledger.loading import open_run
from tests.support.billing_server import BillingServer, Reply
from tests.support.model import completing, is_agent, job_of, served, write_stream
from tests.support.runs import carry_out, report, results, resume, simulate, slow_except, start


async def fork(parent, after, **changes):
    (path,) = await carry_out(Fork(parent=parent, after=after, **changes))
    return path


def notes_given(server):
    return {job_of(r): r.text.partition("NOTE-")[2][:1] for r in server.requests if is_agent(r)}


def writing_notes(first):
    notes = (f"NOTE-{n} " + "word " * 40 for n in count(first))
    return lambda request: completing() if is_agent(request) else Reply(next(notes))


@pytest.fixture(scope="module")
def server():
    """One for the module, since forks call the address that their parent has."""
    with BillingServer() as running:
        yield running


@pytest.fixture(scope="module")
def finished_parent(tmp_path_factory, server):
    folder, server.answer = tmp_path_factory.mktemp("parent"), writing_notes(1)
    with pytest.MonkeyPatch.context() as patched:
        patched.setenv("RSITAX_HOME", str(folder))
        return asyncio.run(
            simulate(folder, **served(server, write_stream(folder, 6), method="srn", window=2))
        )


@pytest.fixture
def parent(finished_parent, server, home):
    """SRN on six failing tasks, with NOTE-1 after the second and NOTE-2 after the fourth."""
    (home / "data").mkdir()
    shutil.copy(finished_parent.parent / "data/signing-key", home / "data")
    server.answer = writing_notes(3)
    server.requests.clear()
    return finished_parent


@pytest.mark.parametrize(
    ("after", "updates_shared"), slow_except([(0, 0), (2, 1), (3, 1), (4, 2)], (3, 1), (4, 2))
)
async def test_a_fork_pays_only_for_what_follows(parent, server, after, updates_shared):
    unchanged = parent.read_bytes()
    found, old = report(await fork(parent, after)), report(parent)

    shared = [*old["tasks"][:after], *old["updates"][:updates_shared]]
    assert found["tokens"]["inherited"] == sum(part["tokens"] for part in shared)
    assert found["tokens"]["total"] - found["tokens"]["inherited"] == server.billed()
    assert sorted(notes_given(server)) == list(range(after + 1, 7))
    assert (found["status"], len(found["tasks"]), len(found["updates"])) == ("finished", 6, 2)
    assert found["id"] != old["id"]
    assert parent.read_bytes() == unchanged


async def test_a_frozen_fork_keeps_the_state_that_it_inherits(parent, server):
    await fork(parent, 2, freeze=True)
    assert notes_given(server) == {3: "1", 4: "1", 5: "1", 6: "1"}
    assert all(map(is_agent, server.requests))


async def test_an_edited_state_takes_over_from_the_fork_and_is_then_revised(parent, server, tmp_path):
    (tmp_path / "edited").mkdir()
    (tmp_path / "edited/note.md").write_text("NOTE-E")
    await fork(parent, 3, state=str(tmp_path / "edited"))

    assert notes_given(server) == {4: "E", 5: "3", 6: "3"}
    assert "NOTE-E" in next(request.text for request in server.requests if not is_agent(request))


async def test_new_parameters_hold_from_the_fork_on_and_through_a_resume(parent, server):
    path = await fork(parent, 2, parameters={"Note-Tokens": "16"}, max_tokens=1, parallel=1)
    assert open_run(path).cause == "budget"
    assert len(server.requests) == 1
    await resume(path, max_tokens=10**6)

    assert [update.decisions[-1].facts["limit"] for update in open_run(path).updates] == [2048, 16]


@pytest.mark.slow
async def test_a_fork_of_a_fork_inherits_from_both(parent, server):
    child = await fork(parent, 2, freeze=True)
    server.requests.clear()
    grandchild = await fork(child, 3, freeze=False)

    assert notes_given(server) == {4: "1", 5: "3", 6: "3"}
    assert open_run(grandchild).fork.parent == open_run(child).id
    assert open_run(grandchild).own.tokens == server.billed()


async def test_a_fork_needs_finished_tasks_before_it_and_one_after(parent, server, tmp_path):
    with pytest.raises(InputError, match="none would follow task 6"):
        await fork(parent, 6)
    partial, _ = await start(tmp_path, **served(server, str(parent.parent / "toy"), max_tokens=1))
    with pytest.raises(InputError, match="finished only its first 0 tasks"):
        await fork(partial, 1)


@pytest.mark.parametrize("method", ["reasoning-bank", "evoskill", "meta-harness", "rrsi"])
@pytest.mark.slow
async def test_an_unchanged_fork_repeats_its_parent(tmp_path, method):
    parent = await simulate(tmp_path, method=method, limit=5, window=2, parameters={"support": "2"})
    child = await fork(parent, 3)
    assert results(child) == results(parent)
    assert report(child)["tokens"] | {"inherited": 0} == report(parent)["tokens"]

"""A run that one release stopped goes on under another, and no finished step is paid for again."""

import shutil
from collections import Counter
from pathlib import Path

import pytest

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine.jobs import Fork, Job, Resume, Start
from rsitax_tui.engine.loop.lab import ChainLab
from rsitax_tui.engine.release import is_our_harness
from rsitax_tui.engine.setup.given import given_state, runs_harness
from rsitax_tui.engine.setup.plan import plan, workload_of
from rsitax_tui.engine.setup.sweep import SweepLimits, place_cells, read_grid
from rsitax_tui.journal import events
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.identity import variants_of
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.methods.registry import find_method
from rsitax_tui.methods.srn.method import NOTE_UPDATE, SRN
from rsitax_tui.reports.exports import write_files
from tests.support.billing_server import Reply
from tests.support.journals import write_scored
from tests.support.model import own_method, simulating, stopped_midway
from tests.support.runs import carry_out, report, resume

STORED = Path(__file__).parent.parent / "journal"
STOPPED = sorted(STORED.glob("format-*/stopped-*.rsitax"))


def copy_of(name, folder):
    return Path(shutil.copy(STORED / f"format-1/{name}.rsitax", folder))


def finished_steps(path):
    return [step for step in open_run(path).steps.values() if not step.abandoned]


def reruns_in(path):
    rollouts = (step for step in finished_steps(path) if step.started.kind == "rollout")
    return [step.started.key for step in rollouts if not step.scored]


def warnings(path):
    return " ".join(notice.text for notice in open_run(path).notices if notice.kind == "warning")


def assert_goes_on_from(path, before):
    """`before` is the report of the run when it was stopped."""
    now = report(path)
    assert now["status"] == "finished"
    assert now["tasks"][: len(before["tasks"])] == before["tasks"]
    ended = [update for update in before["updates"] if update["state"]]
    assert now["updates"][: len(ended)] == ended
    assert set(Counter(step.started.key for step in finished_steps(path)).values()) == {1}
    updates = [e.update for _, _, e in Journal(path).outline() if isinstance(e, events.UpdateEnded)]
    assert updates == sorted(set(updates))
    assert "another release" in warnings(path)


@pytest.fixture
def upgrade(monkeypatch):
    def install(name="the next"):
        for module in ("recorder", "setup.prepare"):
            monkeypatch.setattr(f"rsitax_tui.engine.{module}.release_digest", lambda: name)

    return install


@pytest.mark.parametrize("stored", STOPPED, ids=lambda path: path.stem)
async def test_a_stored_run_resumes_where_it_stopped(stored, tmp_path):
    path = Path(shutil.copy(stored, tmp_path))
    before, last = report(path), finished_steps(path)[-1]
    halt = await resume(path, trust=True)

    assert halt.status == "finished", halt.reason
    assert_goes_on_from(path, before)
    assert "could not retrace" not in warnings(path)
    # Within the update that was under way, the stages that were over do not come again.
    stages = {True: [], False: []}
    for step in finished_steps(path):
        if step.started.update and step.place == last.place:
            stages[step.id <= last.id].append(step.started.stage)
    assert set(stages[True]) & set(stages[False]) <= {last.started.stage}


@pytest.mark.parametrize("name", ["stopped-meta-harness", "stopped-rrsi"])
async def test_a_harness_edit_from_old_replies_still_applies(name, tmp_path):
    path = copy_of(name, tmp_path)
    last = Journal(path).last_seq()
    await resume(path, trust=True, max_tokens=1 + report(path)["tokens"]["total"] + 20_000)

    journal = Journal(path)
    proposal = next(e for _, _, e in journal.outline(last) if isinstance(e, events.ArtifactProposed))
    edited, seed = journal.state(proposal.state)["harness.py"], open_run(path).started.seed_harness
    assert 0 < len(set(edited.splitlines()) - set(journal.text(seed).splitlines())) < 20


@pytest.mark.bubblewrap
async def test_a_killed_run_resumes(tmp_path, server):
    server.answer = simulating
    path = copy_of("killed", tmp_path)
    before = report(path)
    await resume(path, api_base=server.url, trust=True)
    assert_goes_on_from(path, before)


@pytest.mark.bubblewrap
@pytest.mark.parametrize("method", ["evoskill", "meta-harness"])
async def test_a_small_models_run_goes_on_with_the_roles_that_it_began_with(method, tmp_path, server):
    """Each was stopped in its second update, after the re-runs that open it."""
    server.answer = lambda request: Reply("DONE" if "only DONE" in request.text else "```bash\nls")
    path = Path(shutil.copy(STORED / f"compact/{method}.rsitax", tmp_path))
    before, reruns = report(path), reruns_in(path)
    halt = await resume(path, api_base=server.url, trust=True, max_tokens=10**6)

    assert halt.status == "finished", halt.reason
    assert reruns_in(path) == reruns
    assert_goes_on_from(path, before)
    assert "could not retrace" not in warnings(path)


async def test_reruns_are_not_paid_for_again_if_the_method_now_names_its_incumbent_otherwise(
    tmp_path, monkeypatch
):
    """That happens when it would now decide otherwise in a finished update."""
    name = ChainLab.artifact
    monkeypatch.setattr(
        ChainLab, "artifact", lambda lab, label, key=None: name(lab, label, key=key and "other")
    )
    path = copy_of("stopped-meta-harness", tmp_path)
    before = report(path)
    await resume(path, trust=True)

    assert_goes_on_from(path, before)
    incumbents = [step for step in finished_steps(path) if step.started.stage == "incumbent_validation"]
    assert set(Counter((step.place, step.started.position) for step in incumbents).values()) == {1}
    assert "could not retrace" not in warnings(path)


async def test_a_method_that_repeats_a_rerun_on_purpose_still_gets_a_new_one(tmp_path, upgrade):
    """GEPA runs the same parent on the same tasks in each iteration."""
    spec = {"method": "gepa", "limit": 5, "sandbox": "host", "parallel": 1}
    (whole,) = await carry_out(Start(spec=RunSpec(**spec)))
    (path,) = await carry_out(Start(spec=RunSpec(**spec, max_tokens=report(whole)["tokens"]["total"] // 2)))
    assert 0 < len(reruns_in(path)) < len(reruns_in(whole))
    upgrade()
    await resume(path, max_tokens=10**7)
    assert sorted(reruns_in(path)) == sorted(reruns_in(whole))


async def test_a_harness_that_thrift_had_deployed_goes_on_and_its_tax_counts_as_used(tmp_path):
    """It was stopped before any task had run under that harness. Release 0.2.0 finished a copy."""

    def harness_in(run):
        return next(artifact for artifact in report(run)["artifacts"] if artifact["name"] == "harness 3")

    path, finished = (copy_of(f"{name}0.2.0-thrift-harness", tmp_path) for name in ("stopped-", ""))
    assert workload_of(Resume(path=path)).tasks == 3
    (fork,) = await carry_out(Fork(parent=path, after=6, trust=True))
    await resume(path, trust=True)

    for each in (path, fork):
        assert harness_in(each) == harness_in(finished)
        assert all(task.step.carried.own_harness for task in open_run(each).tasks[6:])
    assert harness_in(path)["used_by"] == [7, 8, 9]
    assert report(path)["parameters"]["min_remaining"] == 1
    assert "min_remaining" not in report(fork)["parameters"]


async def test_a_state_that_holds_thrifts_harness_can_still_be_planned_and_forked_from(tmp_path):
    """An export holds that harness, and so does the folder in which a fork's note is edited."""
    parent, folder = copy_of("0.2.0-thrift-harness", tmp_path), tmp_path / "state"
    stored = Journal(parent).state(open_run(parent).tasks[-1].step.started.state)
    write_files(folder, {**stored, "note.md": "- Edited."}.items())
    spec, thrift = RunSpec(method="thrift", stream="terminal-mini", state=str(folder)), find_method("thrift")

    (planned,) = plan(Job(runs=(Start(spec=spec),)))
    assert planned.state["note.md"] == "- Edited."
    (fork,) = await carry_out(Fork(parent=parent, after=8, state=str(folder), trust=True))
    last = open_run(fork).tasks[-1].step
    assert last.carried.own_harness
    assert Journal(fork).state(last.started.state)["note.md"] == "- Edited."

    assert runs_harness(thrift, given_state(spec, thrift).state)
    assert not runs_harness(thrift, given_state(RunSpec(method="thrift"), thrift).state)
    with pytest.raises(InputError, match="only our own agent can run"):
        given_state(spec.model_copy(update={"agent": "claude-code"}), thrift)


@pytest.mark.parametrize(
    "trial",
    [
        "min_remaining = 1\nproposer_turns = 20",
        "[parameters.thrift]\nmin-remaining = [1, 4]\nproposer_turns = 20",
        "[[override]]\nparameters = { min_remaining = 1, proposer_turns = 20 }",
    ],
    ids=["for all methods", "for thrift", "in an override"],
)
def test_a_sweep_file_that_names_retired_parameters_finds_its_run(trial, tmp_path):
    path = copy_of("stopped-0.2.0-thrift-harness", tmp_path)
    grid = tmp_path / "grid.toml"
    grid.write_text(
        "streams = ['terminal-mini']\nbackbones = ['simulated']\nmethods = ['thrift']\nseeds = [0, 1]\n"
        f"limit = 9\nwindow = 2\nsandbox = 'host'\n[parameters]\nsupport = 2\ncap = '400%'\n{trial}\n"
    )
    stored, new = place_cells(read_grid(grid, SweepLimits()), tmp_path)
    assert (stored.path, stored.status) == (path, "stopped")
    assert (new.status, new.spec.parameters) == ("new", {"support": "2", "cap": "400%"})


def test_a_retired_parameter_tells_runs_apart_only_if_it_was_changed(tmp_path):
    stored = [{"cap": 0.1}, {"cap": 0.1, "min_remaining": 8}, {"cap": 0.1, "min_remaining": 2}]
    new, by_default, changed = variants_of(
        [
            write_scored(tmp_path / f"{number}.rsitax", "1", method="thrift", method_parameters=parameters)
            for number, parameters in enumerate(stored)
        ]
    )
    assert new == by_default != changed


async def test_a_stored_run_forks_with_no_flag_and_no_jail(tmp_path, monkeypatch):
    monkeypatch.setattr("rsitax_tui.engine.loop.context.open_jail", None)
    parent = copy_of("stopped-srn", tmp_path)
    (fork,) = await carry_out(Fork(parent=parent, after=3))

    assert_goes_on_from(fork, report(parent))
    assert report(fork)["tokens"]["inherited"] == report(parent)["tokens"]["total"]


def test_the_agent_of_every_stored_run_is_known_as_ours_and_an_edited_one_is_not():
    for path in STOPPED:
        source = Journal(path).text(open_run(path).started.seed_harness)
        assert is_our_harness(source)
        assert not is_our_harness(source + "import os\n")


async def test_a_finished_update_stands_if_the_method_now_works_otherwise(tmp_path, monkeypatch, upgrade):
    async def update(self, window, state, lab):
        artifact = lab.artifact(f"new kind of note {window.number}")
        lab.decide(artifact, "deployed", "In new words.")
        return state.with_files({"note.md": (await lab.ask(NOTE_UPDATE, artifact, "Write a note.")).text})

    monkeypatch.setattr(SRN, "update", update)
    path = copy_of("stopped-srn", tmp_path)
    before, decisions = report(path), open_run(path).update(1).decisions
    assert (await resume(path, max_tokens=before["tokens"]["total"] + 1)).cause == "budget"
    upgrade()
    await resume(path, max_tokens=10**6)

    assert_goes_on_from(path, before)
    assert open_run(path).update(1).decisions == decisions
    assert [decision.reason for decision in open_run(path).update(2).decisions] == ["In new words."]
    assert "could not retrace" in warnings(path)


async def test_a_users_method_that_reads_traces_resumes_after_they_change(
    tmp_path, server, monkeypatch, upgrade
):
    path = await stopped_midway(tmp_path, server, method=own_method(tmp_path, "window.attempts[0].trace"))
    monkeypatch.setattr("rsitax_tui.engine.loop.rollout.read_trace", lambda *_: "A trace in a new form.")
    assert "is not what it was" in (await resume(path, max_tokens=10**6)).reason

    before = report(path)
    upgrade()
    await resume(path)
    assert_goes_on_from(path, before)


async def test_an_upgrade_excuses_neither_an_edit_nor_randomness_in_a_users_method(tmp_path, server, upgrade):
    path = await stopped_midway(tmp_path, server, method=own_method(tmp_path, "str(random.random())"))
    upgrade()
    assert "is not what it was" in (await resume(path, max_tokens=10**6)).reason
    own_method(tmp_path)
    with pytest.raises(InputError, match="changes to the method"):
        await resume(path)

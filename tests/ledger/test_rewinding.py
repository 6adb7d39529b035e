"""A rewind from a checkpoint must give exactly the run that a fold from the start gives."""

import tempfile
from pathlib import Path
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

from rsitax_tui.journal import events
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger import checkpoints
from rsitax_tui.ledger.loading import Follower, load_run
from rsitax_tui.ledger.parts import Artifact, Clock, Stage, Task, Update, Version
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.steps import Step, Tally
from tests.support.journals import RunFile

WINDOW = st.fixed_dictionaries(
    {
        "order": st.permutations([0, 1]),
        "twists": st.sets(st.sampled_from(["briefing", "killed", "retried", "paused", "reassigned"])),
        "verdict": st.sampled_from(["deployed", "rejected"]),
    }
)


def everything_in(value, seen):
    """Every attribute of every part. Parts are numbered as they are met, so sharing is compared too."""
    if isinstance(value, Tally):
        return everything_in(value.steps, seen), value.tokens, value.by_category
    if isinstance(value, list):
        return [everything_in(item, seen) for item in value]
    if isinstance(value, dict):
        return [(key, everything_in(item, seen)) for key, item in value.items()]
    if not isinstance(value, Run | Task | Update | Artifact | Version | Stage | Clock | Step):
        return value
    if id(value) in seen:
        return seen[id(value)]
    seen[id(value)] = len(seen)
    names = Step.__slots__ if isinstance(value, Step) else vars(value)
    return {name: everything_in(getattr(value, name), seen) for name in names}


def play_window(file, carried, order, twists, verdict):
    """Two tasks side by side, and the update after them. Returns what later tasks carry."""
    if "briefing" in twists:
        file.place = 2 * file.position + 2
        file.ask("proposal_edit", None, 7)
    steps = [file.start_task(carried), file.start_task(carried)]
    again = {"key": f"task/{file.position}", "position": file.position}
    if "killed" in twists:
        file.end(steps[1], file.talk(steps[1], 5), abandoned=True)
        steps[1] = file.start("task", "rollout", **again)
    for index in order:
        file.end(steps[index], file.talk(steps[index], 10 + index), solved=bool(index))
    if "paused" in twists:
        file.say(events.StatusChanged(status="paused", cause="user"))
        file.say(events.StatusChanged(status="running"))
    if "retried" in twists:
        file.end(step := file.start("task", "rollout", **again), file.talk(step, 20), solved=False)
    if not file.plan[file.position - 1]["update_follows"]:
        file.say(events.ChainEnded(chain=file.chain))
        return []
    with file.update():
        candidate = payer = file.artifact(f"candidate {file.updates}")
        if "reassigned" in twists:
            payer = file.artifact(f"search {file.updates}")
        file.flag("skip_hopeless", [file.rerun("candidate_validation", payer, 30, position=1)])
        file.say(events.SpendReassigned(artifact=payer, to=candidate))
        file.say(events.TableShown(chain=file.chain, title="Scores", rows=({"update": file.updates},)))
        file.propose(candidate, {"harness.py": candidate}, verdict)
    return [candidate] if verdict == "deployed" else carried


def assert_rewinds_agree(follower, shuffled):
    journal = follower.journal
    places = shuffled(range(2 * len(follower.run.tasks) + 3))[:8]
    seqs = shuffled(range(1, follower.run.seq + 1))[:4]
    # All are made before any is read, since a later one must not change an earlier one.
    quick = [*map(follower.through, places), *map(follower.at, seqs)]
    with mock.patch.object(checkpoints.Checkpoints, "nearest", return_value=None):
        fresh = [*map(Follower(journal).through, places), *(load_run(journal, seq) for seq in seqs)]
    for ours, theirs in zip(quick, fresh, strict=True):
        assert everything_in(ours, {}) == everything_in(theirs, {})


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    st.lists(WINDOW, min_size=5, max_size=5), st.booleans(), st.booleans(), st.randoms(use_true_random=True)
)
def test_a_rewind_equals_a_fresh_fold(windows, forked, prepared, luck):
    def shuffled(values):
        return luck.sample(values, len(values))

    every_chance = mock.patch.multiple(checkpoints, _FEWEST_EVENTS_BETWEEN=1, _MOST_CHECKPOINTS=1000)
    with tempfile.TemporaryDirectory() as folder, every_chance:
        file, carried = RunFile(Path(folder, "run.rsitax"), (8, 4), window=2), []
        for window in windows[:2]:
            carried = play_window(file, carried, **window)
        if forked:
            file.close("stopped", cause="user")
            file = file.fork(Path(folder, "fork.rsitax"), 4, {"harness.py": "by hand"})
        with file:
            follower = Follower(Journal(file.path), rewinds=prepared)
            follower.through(9)
            for window in windows[2:]:
                carried = play_window(file, carried, **window)
                follower.poll()
                follower.through(2 * file.position)
            file.send(file.start_task(carried), 40)
            follower.poll()
            assert_rewinds_agree(follower, shuffled)


def test_a_rewind_folds_only_the_events_since_a_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_FEWEST_EVENTS_BETWEEN", 10)
    with RunFile(tmp_path / "run.rsitax", (60,), window=0) as file:
        file.tasks("10" * 30)
    follower = Follower(Journal(file.path), rewinds=True)
    with mock.patch.object(Run, "apply", autospec=True, side_effect=Run.apply) as apply:
        assert follower.through(2 * 57).done == 57
        assert follower.at(follower.run.task(43).step.ended_seq).done == 43
    assert apply.call_count < 20

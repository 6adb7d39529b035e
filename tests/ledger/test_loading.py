"""Opening, following and rewinding a run file, also one whose writer died."""

import sqlite3

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rsitax_tui.core.categories import Category
from rsitax_tui.core.chat import Price, Usage
from rsitax_tui.core.errors import InputError
from rsitax_tui.journal.events import CallEnded, LimitsChanged, Spend, StatusChanged
from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.writer import JournalWriter
from rsitax_tui.ledger.loading import Follower, load_run, open_run
from rsitax_tui.ledger.use import split_by_payoff, split_by_use
from rsitax_tui.reports.records import run_record
from tests.support.journals import STAGES, RunFile, write_scored

PRICE = Price(input=0.3, output=1.1)


@pytest.fixture
def file(tmp_path):
    with RunFile(tmp_path / "a.rsitax", (5,), price=PRICE) as file:
        yield file


def test_a_follower_sees_each_call_as_it_ends(file):
    follower = Follower(Journal(file.path))
    assert not follower.poll()
    step = file.start_task()
    spend = file.talk(step, 300, turns=3)
    file.send(step, estimate=999)
    assert follower.poll() and not follower.poll()
    run = follower.run
    assert (run.status, run.spend.total, run.task(1).status) == ("running", spend, "running")
    assert [(step.turns, step.activity.event.estimate) for step in run.running_steps] == [(3, 999)]


def test_a_killed_run_is_interrupted_and_its_open_call_is_estimated(file):
    file.task(tokens=100)
    step = file.start_task()
    file.talk(step, 50)
    file.send(step, estimate=70)
    follower = Follower(Journal(file.path))
    file.close()
    assert follower.poll() and not follower.poll()
    for run in (follower.run, open_run(file.path)):
        total = run.spend.total
        assert (run.status, total.tokens, total.estimated, total.calls) == ("interrupted", 220, 70, 3)
        assert (run.running_steps, run.done, run.task(2).status) == ([], 1, "waiting")


def test_a_resumed_run_keeps_its_spend_and_time_and_counts_the_lost_call_once(tmp_path, monkeypatch):
    now = [1000.0]
    monkeypatch.setattr("time.time", lambda: now[0])
    with RunFile(tmp_path / "a.rsitax", (1,)) as file:
        step = file.start_task()
        now[0] += 30
        call = file.send(step, estimate=70)
        file.close()
        follower = Follower(Journal(file.path))
        now[0] += 86_400
        file.writer, file.position = JournalWriter.reopen(file.path), 0
        lost = Usage(input=70, estimated=True)
        file.writer.append(CallEnded(step=step, call=call, usage=lost, finish_reason="lost"))
        file.end(step, Spend(input=70, estimated=70, unpriced=70, calls=1), abandoned=True)
        file.say(LimitsChanged(max_tokens=5000, max_usd=None, parallel=2))
        for status, seconds in (("running", 5), ("paused", 600), ("running", 7)):
            file.say(StatusChanged(status=status))
            now[0] += seconds
        follower.poll()
        assert follower.run.elapsed_s(now[0]) == 42
        file.task(tokens=100)
    follower.poll()
    run = open_run(file.path)
    assert run_record(follower.run) == run_record(run)
    assert (run.task(1).spend.tokens, run.spend.total.estimated, run.done) == (170, 70, 1)
    assert (run.elapsed_s(), run.spec.max_tokens) == (42, 5000)


def test_opening_reads_the_details_of_open_steps_only(file, monkeypatch):
    file.tasks("111", turns=3)
    step = file.start_task()
    read, details = [], Journal.details
    monkeypatch.setattr(
        Journal, "details", lambda it, step, **rest: read.append(step) or details(it, step, **rest)
    )
    assert file.run.spend.tokens == 300
    assert read == [step]


def test_stream_order_does_not_depend_on_who_ended_first(file):
    first, second = file.start_task(), file.start_task()
    file.end(second, file.talk(second, 20), solved=True)
    file.end(first, file.talk(first, 10), solved=False)
    follower = Follower(Journal(file.path))
    by_time, by_place = follower.at(follower.run.task(1).step.ended_seq), follower.through(2)
    assert (by_time.done, by_time.spend.tokens) == (2, 30)
    assert (by_place.done, by_place.spend.tokens, by_place.task(2).status) == (1, 10, "waiting")


def test_rewinding_by_place_passes_updates_chains_and_forks(tmp_path):
    with RunFile(tmp_path / "parent.rsitax", (6, 2)) as parent:
        parent.tasks("1111")
        with parent.update():
            candidate = parent.artifact("candidate")
            parent.ask("proposal_edit", candidate, 40)
            parent.propose(candidate, {"harness.py": "new"}, "deployed")
    with parent.fork(tmp_path / "fork.rsitax", 4, {"harness.py": "by hand"}) as fork:
        fork.tasks("1111")
    follower = Follower(Journal(fork.path))
    runs = [follower.through(place) for place in (8, 9, 10, 12)]
    assert [len(run.versions) for run in runs] == [1, 2, 3, 3]
    assert [split_by_use(run).unused.tokens for run in runs] == [0, 0, 0, 40]
    assert [(run.id, run.inherited.tokens) for run in runs] == [("fork", 400)] + [("fork", 440)] * 3
    assert (follower.run.own.tokens, follower.run.task(5).version.number) == (400, 2)


def test_an_event_that_refers_to_a_missing_one_is_damage(tmp_path):
    path = write_scored(tmp_path / "a.rsitax", "11").path
    with sqlite3.connect(path) as database:
        database.execute("DELETE FROM events WHERE kind = 'StepStarted'")
    database.close()
    with pytest.raises(InputError, match="is damaged"):
        open_run(path)


def test_dollars_carry_no_noise_from_adding_floats(tmp_path):
    file = RunFile(tmp_path / "a.rsitax", (2,), window=1, price=PRICE)
    file.task(tokens=100, turns=2)
    with file.update():
        artifact = file.artifact("candidate")
        for tokens in (0, 1, 4, 1):
            file.ask("incumbent_validation", artifact, tokens)
    file.close("finished")
    assert open_run(file.path).stages["incumbent_validation"].spend.by_category[Category.VERIFY].usd == 1.8e-6


spending = st.tuples(st.sampled_from(list(STAGES)), st.integers(0, 2), st.integers(0, 5000), st.booleans())
window = st.tuples(st.sets(st.integers(0, 2)), st.lists(spending, max_size=4))


@settings(max_examples=15)
@given(st.lists(window, min_size=1, max_size=4), st.sampled_from(["finished", "stopped", None]))
def test_every_split_adds_up_and_every_way_of_reading_agrees(tmp_path_factory, windows, status):
    file = RunFile(tmp_path_factory.mktemp("run") / "a.rsitax", (2, 3), window=1, price=PRICE)
    follower, billed, named = Follower(Journal(file.path)), 0, []
    for carried, spends in windows:
        file.task(tokens=100, turns=2, carries=[named[n] for n in carried if n < len(named)])
        with file.update():
            named = [file.artifact(f"artifact {file.updates}"), *named][:3]
            for stage, artifact, tokens, again in spends:
                (file.rerun if again else file.ask)(stage, named[artifact % len(named)], tokens)
                billed += tokens
                follower.poll()
    file.close(status)
    follower.poll()
    journal, run = Journal(file.path), open_run(file.path)
    assert run_record(follower.run) == run_record(run)
    split = split_by_use(run)
    for parts in (
        [stage.spend for stage in run.stages.values()],
        [update.spend for update in run.updates],
        [artifact.spend for artifact in run.artifacts.values()],
        [split.used, split.pending, split.unused],
        split_by_payoff(run).values(),
    ):
        assert sum(part.tokens for part in parts) == run.spend.tax.tokens == billed

    replayed = load_run(journal, until=0)
    for entry in journal.entries(replayed.seq):
        replayed.apply(entry)
        if entry.seq % 7 == 0:
            assert replayed.spend.by_category == follower.at(entry.seq).spend.by_category

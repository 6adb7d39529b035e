import json
from pathlib import Path

import pytest

from rsitax_tui.core.place import Place
from rsitax_tui.core.state import State
from rsitax_tui.journal.events import Spend
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.cost import carrying_of, split_of
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ledger.origin import StateLine, origin_of
from tests.support.journals import SEED_HARNESS, RunFile

RECORDINGS = Path(__file__).parents[1] / "journal/recorded"


def recorded(method):
    return open_run(next(RECORDINGS.glob(f"*-{method}.rsitax")))


def origin(run, version, words, *, last=False, seen_at=None):
    """Of the first line that holds these words."""
    journal, state = Journal(run.path), run.versions[version].state
    lines = [
        StateLine(state, path, number)
        for path, text in (journal.state(state) or {"harness.py": SEED_HARNESS}).items()
        for number, line in enumerate(text.split("\n"), start=1)
        if words in line
    ]
    return origin_of(journal, run, lines[-1 if last else 0], seen_at)


def story(origin):
    update = origin.writing.update.number if origin.writing and origin.writing.update else None
    tasks = [carrier.task.position for carrier in origin.carriers]
    return update, tasks, origin.dropped and origin.dropped.update


def rewritten(path, texts, *, name="note.md", chains=None, learns="note"):
    """Two tasks, and then an update that deploys the next of `texts`."""
    with RunFile(path, chains or (2 * len(texts) + 2,), window=2, learns=learns) as file:
        texts = iter(texts)
        for task in file.plan:
            file.task()
            if task["update_follows"]:
                with file.update():
                    file.propose(file.artifact(f"draft {file.updates}"), {name: next(texts)}, "deployed")
    return file.run


def test_a_line_is_followed_through_rewrites_and_moves_until_it_is_dropped(tmp_path):
    run = rewritten(tmp_path / "run", ["a\nb", "c\nb\na", "c\nb\na", "c", "c\n  a"])
    assert story(origin(run, 2, "a")) == (1, [3, 4, 5, 6, 7, 8], 4)
    assert story(origin(run, 3, "c")) == (2, [5, 6, 7, 8, 9, 10, 11, 12], None)
    assert story(origin(run, 4, "a")) == (5, [11, 12], None), "it was learned anew"


def test_a_reworded_line_is_a_new_line_but_new_counts_reword_nothing(tmp_path):
    bullets = ["- [a] helpful=0 harmful=0 :: Sort first.", "- [a] helpful=1 harmful=0 :: Sort first."]
    run = rewritten(tmp_path / "run", [*bullets, "- [a] helpful=1 harmful=0 :: Sort it first.\nElse."])
    assert story(origin(run, 2, "Sort")) == (1, [3, 4, 5, 6], 3)
    assert story(origin(run, 3, "Sort")) == (3, [7, 8], None)


def test_of_two_equal_lines_of_code_only_the_new_one_was_written_by_the_update(tmp_path):
    edited = SEED_HARNESS.replace("    def run", "    def stop(self):\n        return None\n\n    def run")
    run = rewritten(tmp_path / "run", [edited], name="harness.py", learns="harness")
    assert story(origin(run, 1, "return None")) == (1, [3, 4], None)
    assert story(origin(run, 1, "return None", last=True)) == (None, [1, 2, 3, 4], None)
    assert not origin(run, 1, "def stop").sent


def test_the_same_line_in_two_chains_has_an_origin_in_each(tmp_path):
    run = rewritten(tmp_path / "run", ["a", "a"], chains=(4, 4))
    assert story(origin(run, 1, "a", seen_at=Place.of_task(3))) == (1, [3, 4], None)
    assert story(origin(run, 2, "a", seen_at=Place.of_task(8))) == (2, [7, 8], None)


def test_a_line_belongs_to_the_kept_candidate_that_a_later_one_was_built_on(tmp_path):
    with RunFile(tmp_path / "run", (8,), window=2, learns="skills") as file:
        file.tasks("00")
        with file.update():
            file.propose(file.artifact("rejected"), {"a/SKILL.md": "new"}, "rejected")
            file.propose(kept := file.artifact("kept"), {"a/SKILL.md": "old"}, "kept")
        file.tasks("00")
        with file.update():
            file.rerun("incumbent_validation", kept, 10)
            file.propose(file.artifact("child"), {"a/SKILL.md": "old\nnew"}, "deployed")
        file.tasks("11")
        with file.update():
            file.state = State({"a/SKILL.md": "old\nnew\nunnamed"})
        file.tasks("11")
    writings = [origin(file.run, 2, words).writing for words in ("old", "new", "unnamed")]
    assert [each.artifact and each.artifact.name for each in writings] == ["kept", "child", None]
    assert [each.update.number for each in writings] == [1, 2, 3]
    assert story(origin(file.run, 2, "old"))[1] == [5, 6, 7, 8]


def test_a_line_that_was_typed_into_a_fork_was_written_by_no_update(tmp_path):
    with RunFile(tmp_path / "parent", (4,), window=2, learns="note") as parent:
        parent.tasks("00")
        with parent.update():
            parent.propose(parent.artifact("note"), {"note.md": "a"}, "deployed")
    with parent.fork(tmp_path / "fork", 2, {"note.md": "a\nb"}) as fork:
        fork.tasks("11")
    assert story(origin(fork.run, 2, "a")) == (1, [3, 4], None)
    typed = origin(fork.run, 2, "b")
    assert story(typed) == (None, [3, 4], None) and typed.writing.version.number == 2
    assert typed.writing.last_call is None


def test_a_real_rule_is_traced_to_the_update_and_the_call_that_wrote_it():
    run = recorded("srn")
    rule = origin(run, 2, "To book a delivery")
    assert story(rule) == (1, list(range(5, 25)), None)
    assert [rule.writing.last_call] == list(run.update(1).spend.steps)


def test_the_lines_of_a_note_and_its_heading_add_up_to_the_carrying_of_the_run():
    run = recorded("srn")
    journal, state = Journal(run.path), run.versions[-1].state
    lines = journal.state(state)["note.md"].split("\n")
    origins = [origin_of(journal, run, StateLine(state, "note.md", n + 1)) for n in range(len(lines))]
    heading = json.loads(journal.text(run.task(5).step.started.briefing))["system"].index("- To")
    headings = sum(carrying_of(run, task, heading)[0] for task in run.tasks[4:])
    assert sum(each.tokens for each in origins) + headings == pytest.approx(
        split_of(run).tokens.carry, abs=len(lines)
    )


def test_a_memory_is_carried_only_by_the_tasks_that_retrieved_it():
    run = recorded("reasoning-bank")
    advice, header = (origin(run, -1, words) for words in ("To book a delivery", "task_id"))
    retrieved = [task.position for task in advice.writing.artifact.uses]
    assert story(advice) == story(header) == (1, retrieved, None) and 0 < len(retrieved) < 23
    assert advice.tokens > 0 and not header.tokens


def test_where_an_update_builds_its_state_in_steps_a_line_belongs_to_the_step_that_added_it(tmp_path):
    names = [f"long task {number}" for number in range(1, 5)]
    with RunFile(tmp_path / "run", (4,), window=2, learns="playbook", names=names) as file:
        file.tasks("00")
        with file.update():
            for number, lines in ((1, "one"), (2, "one\ntwo")):
                delta = file.artifact(f"delta {number}")
                step = file.start("proposal_edit", "ask", artifact=delta)
                file.send(step, 10, f"Learn from this task: Do long task {number}.", purpose="proposal_edit")
                file.end(step, Spend())
                file.propose(delta, {"playbook.md": lines}, "deployed")
        file.tasks("11")
    run = file.run
    for number, words in enumerate(("one", "two"), start=1):
        found = origin(run, 1, words)
        assert (found.writing.artifact.name, story(found)) == (f"delta {number}", (1, [3, 4], None))
        assert run.artifact_of(found.writing.last_call) is found.writing.artifact

"""The Tasks, State and Tax tabs, and the links among them."""

import json

import pytest

from rsitax_tui.core.chat import Usage
from rsitax_tui.journal import events
from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.transcript import read_turns
from rsitax_tui.methods.ace.playbook import Playbook
from rsitax_tui.ui.run.conversations import Query, conversation_of, mentions
from rsitax_tui.ui.run.summaries import latest_reruns
from rsitax_tui.ui.run.turns import draw_passages, passages_of
from tests.support.journals import HOSTILE, RunFile, write_hostile
from tests.support.screens import LARGE, SMALL, using
from tests.ui.run import stories
from tests.ui.scenes import saved


async def test_a_turn_unfolds_and_gives_its_exact_request(path):
    run = stories.skills(path).run
    async with using(LARGE, runs=[path]) as user:
        await user.press("2")
        await user.sees("1 count-errors · ✓ solved", "… 9 more lines")
        await user.click("The order may depend")
        await user.press("enter")
        await user.sees("db-11", "3,900 in + 100 out")
        await user.press("y")
        assert "run: sort -u hosts.txt" in user.app.clipboard
        await user.press("v", "y")
        await user.sees("Request · 3 messages")
        journal = Journal(path)
        second_call = journal.details(run.task(1).step.id)[3].seq
        assert json.loads(user.app.clipboard) == journal.request(second_call)


def test_a_fenced_command_that_was_run_is_shown_once_and_a_short_output_whole(path):
    said = "I will list it.\n```bash\nls -l\n```\nNot this:\n```bash\nrm x\n```"
    output = "Stock is set. House rule: after setting a stock level, add the goods to the ledger."
    with stories.Story(path, (1,), window=0) as story:
        step, put = story.start_task(), story.writer.put_text
        reply = story.writer.put_json({"role": "assistant", "content": said})
        story.say(events.CallEnded(step=step, call=story.send(step, 10), usage=Usage(input=10), reply=reply))
        story.say(events.TerminalUsed(step=step, keystrokes=put("ls -l\n"), output=put(output)))
        (turn,) = read_turns(Journal(path), step)
        passages = passages_of(turn, with_prompt=False)
    shown = " ".join(
        " ".join(line.plain for line in draw_passages("1", passages, None, 60, whole=False)).split()
    )
    assert shown.count("ls -l") == 1 and "rm x" in shown and output in shown


async def test_on_a_small_terminal_enter_opens_the_detail_and_escape_returns(path):
    stories.skills(path)
    async with using(SMALL, runs=[path]) as user:
        await user.press("2", "j", "enter", "G")
        await user.sees("2 raise-timeout · ✗ failed", "1 failed", "Re-run as tax", "rotated-logs")
        await user.press("enter")
        await user.sees("VERIFY  task 2 again")
        await user.press("escape", "escape")
        await user.sees("12 of 12 done")


async def test_the_filter_takes_kinds_names_and_text(path):
    stories.skills(path)
    async with using(LARGE, runs=[path]) as user:
        await user.press("2", "/")
        await user.type("failed rerun")
        await user.sees("12 calls · 84k")
        await user.type("call")
        await user.sees("6 calls · 30k", "skill proposal for rotated-logs", "Add a skill on sorting.")
        await user.type("Shipped Twice")
        await user.sees("3 calls · 30k", "8 trace-order · ✓ solved")
        await user.press("enter", "escape")
        await user.sees("12 of 12 done")
        await user.press("s")
        await user.sees("most expensive first")
        assert user.text.index("update 1") < user.text.index(" trace-order  ") < user.text.index("fix-perms")


@pytest.mark.parametrize(
    ("typed", "kinds", "phrase"),
    [
        ("Failed RE-RUNS", {"failed", "rerun"}, ""),
        ("  no such   file verify", {"verify"}, "no such file"),
        ('scored "failed to open"', {"scored"}, "failed to open"),
        ('"error', set(), "error"),
    ],
)
def test_a_query_tells_kinds_from_text(typed, kinds, phrase):
    assert Query.parse(typed) == Query(frozenset(kinds), phrase)


@pytest.mark.parametrize(
    ("phrase", "found"),
    [('said "no" to', True), ("two failed", True), ("assistant", False), ("system", False), ("[31m", False)],
)
def test_the_filter_finds_what_a_transcript_shows_and_not_how_it_is_stored(path, phrase, found):
    with stories.Story(path, (1,), window=0) as story:
        step, put = story.start_task(), story.writer.put_text
        reply = story.writer.put_json({"role": "assistant", "content": 'It said "No" to that.'})
        story.say(events.CallEnded(step=step, call=story.send(step, 10), usage=Usage(input=10), reply=reply))
        output = put("two \x1b[31mfailed\x1b[0m")
        story.say(events.TerminalUsed(step=step, keystrokes=put("make\n"), output=output))
        story.end(step, events.Spend(), solved=True)
    run = story.run
    assert mentions(Journal(path), conversation_of(run, run.task(1).step), phrase) is found


def test_the_echo_and_the_prompt_are_not_shown_as_output(path):
    run, journal = stories.skills(path).run, Journal(path)
    turn = read_turns(journal, run.task(1).step.id)[1]
    assert passages_of(turn, with_prompt=False)[-1].text == stories.TURNS[1][2]


async def test_any_two_versions_can_be_compared(path):
    stories.notes(path)
    async with using(LARGE, runs=[path]) as user:
        await user.press("3", "y")
        await user.sees("v1 → v2 note 2")
        assert "in the [-default-]{+C+} locale" in user.app.clipboard
        await user.press("space", "[")
        await user.sees("v2 → v1 note 1", "− - Never edit a generated file.")
        await user.press("d", "y")
        assert user.app.clipboard == stories.NOTE


async def test_enter_leads_from_spend_to_artifact_to_tasks_and_escape_leads_back(path):
    stories.skills(path)
    async with using(LARGE, runs=[path]) as user:
        await user.press("4", "enter")
        await user.sees("Calls behind: kept, used later", "15 calls · 99k")
        await user.press("escape", "G", "enter")
        await user.sees("[3 State]", "v1 → sort-locale", "Passed 1/4 against 3/4.")
        await user.press("[", "tab", "g", "j", "enter")
        await user.sees("Calls behind: tasks given v1 rotated-logs", "24 calls · 114k")
        await user.press("escape")
        await user.sees("[3 State]")
        await user.press("escape")
        await user.sees("[4 Tax]")


async def test_every_figure_of_the_tax_tab_opens_calls_that_add_up_to_it(path):
    stories.skills(path)
    figures = {"explore ": "24k", "skill writing": "6k", "  2 ◇": "99k", "early stop": "21k"}
    async with using(LARGE, runs=[path]) as user:
        for words, tokens in figures.items():
            await user.press("4", *"c" * (words in ("  2 ◇", "early stop")))
            await user.click(words)
            if "[4 Tax]" in user.text:
                await user.press("enter")
            await user.sees("Calls behind", f"calls · {tokens}")


async def test_the_verdict_needs_a_baseline_and_can_take_any_run_alike(path):
    stories.skills(path)
    stories.notes(path.with_name("notes.rsitax"))
    async with using(LARGE, runs=[path]) as user:
        await user.press("4")
        await user.sees("needs a Static run", "space baseline")
        await user.press("space", "enter")
        await user.sees("Did not pay", "EvoSkill against SRN", "Solved 7 of 12 against 8")
        assert "extra spend" not in user.text
        await user.press("enter")
        await user.sees("extra spend", "rest of the work")


async def test_state_gives_no_figure_twice(path):
    with stories.Story(path, (5,), learns="note", stages={"note_update": "write"}) as story:
        story.window("1001")
        with story.update():
            note, files = story.artifact("note 1"), {"note.md": "Be brief.\n"}
            story.offer(note, files)
            story.decide(note, "deployed", "Passed 3/4 in 2 tries.", files, passed="3/4", skills=2)
        story.window("1")
    async with using(LARGE, runs=[path]) as user:
        await user.press("3")
        await user.sees("Passed 3/4 in 2 tries.", "skills 2")
        assert (user.text.count("3/4"), user.text.count("+1 −0")) == (1, 1)


async def test_zoom_shows_one_pane(path):
    stories.skills(path)
    async with using(LARGE, runs=[path]) as user:
        await user.press("4", "f")
        await user.sees("By stage")
        assert "Was it worth it" not in user.text
        await user.press("escape")
        await user.sees("Was it worth it")


@pytest.mark.parametrize(
    "size", [SMALL, pytest.param((200, 50), marks=pytest.mark.slow)], ids=["small", "large"]
)
async def test_hostile_text_stays_text_in_every_pane(path, size):
    write_hostile(path)
    keys = [
        "1",
        "h",
        "tab",
        "[",
        "2",
        "enter",
        "escape",
        "k",
        "enter",
        "G",
        "enter",
        "v",
        "escape",
        "3",
        "tab",
    ]
    async with using(size, runs=[path]) as user:
        for key in [*keys, "4", "tab", "enter", "4", "shift+tab", "b"]:
            await user.press(key)
            await user.sees("Request" if key == "v" else HOSTILE[:12])
            assert "\x1b" not in user.text and "\x07" not in user.text


async def test_a_long_transcript_reads_only_the_turns_in_view(path, monkeypatch):
    with stories.Story(path, (1,), window=0) as story:
        story.task(tokens=1_500_000, turns=1_500)
    read = []
    monkeypatch.setattr(
        "rsitax_tui.ui.run.transcript.passages_of",
        lambda turn, **how: read.append(turn) or passages_of(turn, **how),
    )
    async with using(LARGE, runs=[path]) as user:
        await user.press("2", "enter", "G")
        await user.sees("1500")
    assert len(read) < 40


async def test_on_a_small_terminal_state_opens_on_the_change_and_escape_goes_out_step_by_step(path):
    long_note = "".join(f"- Rule {number}. {'And so on. ' * 20}\n" for number in range(30))
    with stories.Story(path, (9,), learns="note", stages={"note_update": "write"}) as story:
        for text in (long_note, long_note.replace("Rule 27", "Law 27")):
            story.window("1001")
            with story.update():
                story.propose(story.artifact(f"note {story.updates}"), {"note.md": text}, "deployed")
        story.window("1")
    newer = saved("newer", "Static", "1")
    async with using(SMALL, runs=[path]) as user:
        await user.press("3")
        await user.sees("Law 27")
        await user.press("escape")
        await user.sees("History")
        await user.press("1", "3")
        await user.sees("Law 27")
        await user.press("escape", "escape")
        await user.sees("[5 Runs]", "Static", "Meta-Harness")
        assert user.app.screen.run_at_cursor == path != newer


async def test_a_playbook_shows_how_its_counts_moved_and_an_update_its_own_table(path):
    first = Playbook("").added("strategies and insights", "Read [b]all[/b] logs.")
    second = first.tagged({"sai-00001": "helpful"}).added("others", "Sort first.")
    with stories.Story(path, (9,), learns="playbook", stages={"curation": "write"}) as story:
        for playbook in (first, second):
            story.window("1001")
            with story.update():
                story.propose(story.artifact("delta"), {"playbook.md": playbook.text}, "deployed")
                rows = ({"candidate": f"child of update {story.updates}", "passed": 3},)
                story.say(events.TableShown(chain="main", title="pool", rows=rows))
        story.window("1")
    async with using(SMALL, runs=[path]) as user:
        await user.press("3")
        await user.sees("helpful harmful", "0→1       0  Read [b]all[/b] logs.", "Sort first.")
        assert "FORMULAS" not in user.text
        await user.press("2", "]", "enter")
        await user.sees("child of update 1")


def test_a_rerun_that_crashed_is_not_marked_as_a_plain_failure(path):
    with RunFile(path) as file:
        file.tasks([False] * 4)
        with file.update():
            candidate = file.artifact("harness 1")
            for position, ending in enumerate(["completed", "crashed"], start=1):
                step = file.start("candidate_validation", "rollout", artifact=candidate, position=position)
                file.end(step, file.talk(step, 100), solved=False, ending=ending)
    run = file.run
    assert latest_reruns(run, run.artifact(candidate), run.update(1)).plain == "candidate validation ✗!"


async def test_each_check_of_a_task_shows_its_own_result_and_output(path):
    with RunFile(path, (1,), window=0) as file:
        results = {"lint": (False, "[bold]a.py is too long"), "types": (None, "mypy: not found")}
        checks = {
            name: events.CheckResult(passed=passed, log=file.writer.put_text(log))
            for name, (passed, log) in results.items()
        }
        file.task(work={"checks": checks})
    async with using(LARGE, runs=[path]) as user:
        await user.press("2")
        await user.sees("lint failed", "[bold]a.py is too long", "types does not count", "mypy: not found")

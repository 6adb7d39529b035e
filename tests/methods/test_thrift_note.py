"""What thrift reads, writes and drops."""

from dataclasses import replace

import pytest

from rsitax_tui.methods import State, Window
from tests.methods.fakes import FakeLab, attempt, in_turn, method, task

RESTART = "To restart a service, run: ./desk teziba <service>"
CLOSE = "To close a ticket, run: ./desk koruli <ticket>"


def restarting(service="chat", rule=RESTART):
    output = f"$ ./desk restart {service}\nFailed for good: {service} lost its data. House rule: {rule}"
    return f"Restart the service {service}.", False, output, 2


def closing(*, detour):
    first = f"$ ./desk close T-1\nNo such verb. {CLOSE}\n" * detour
    return "Close ticket T-1.", True, f"{first}$ ./desk koruli T-1\nClosed.", 2 + detour


class Chain:
    """Updates after each call of `meet`."""

    def __init__(self, *replies, note=None, compact=True, tokens=10_000, **parameters):
        self.thrift = method("thrift", support=1, **parameters)
        self.lab = FakeLab({"note_update": in_turn(*replies or [""])}, compact=compact)
        self.state, self.tokens, self.position = State({"note.md": note} if note else {}), tokens, 0

    async def meet(self, *tasks):
        attempts = []
        for instruction, solved, trace, turns in tasks:
            self.position += 1
            scored = attempt(task(self.position, instruction), solved, trace=trace, tokens=self.tokens)
            attempts.append(replace(scored, turns=turns))
            self.lab.task_tokens += self.tokens
        window = Window(self.position, 99, 20, tuple(attempts), tuple(attempts))
        self.state = await self.thrift.update(window, self.state, self.lab)
        return self.state.get("note.md", "").splitlines()

    @property
    def calls(self):
        return len(self.lab.steps)


async def test_a_failure_that_shows_nothing_new_costs_nothing():
    chain = Chain(f"- {RESTART}")
    assert await chain.meet(restarting()) == [f"- {RESTART}"]
    await chain.meet(restarting("payroll"))
    assert chain.calls == 1
    assert "showed nothing" in chain.lab.decisions[-1].reason


@pytest.mark.parametrize("compact", [True, False])
async def test_a_lesson_that_the_model_missed_is_read_once_more_and_then_left(compact):
    chain = Chain("nothing", compact=compact)
    for _ in range(4):
        assert await chain.meet(restarting()) == []
    assert chain.calls == 2


async def test_a_detour_in_solved_tasks_is_learned_when_it_comes_a_second_time():
    chain = Chain(f"- {CLOSE}")
    assert await chain.meet(closing(detour=True)) == []
    assert await chain.meet(closing(detour=False)) == []
    assert await chain.meet(closing(detour=True)) == [f"- {CLOSE}"]
    await chain.meet(closing(detour=True))
    assert chain.calls == 1


async def test_a_small_model_reads_only_new_output_and_its_inventions_are_not_kept():
    wrong = "- Failed for good: chat lost its data.\n- To fail for good, run: chat lost its data"
    chain = Chain(
        f"Here they are:\nHouse rule: {RESTART} (from the first output)\n- {RESTART} (again)\n{wrong}"
    )
    assert await chain.meet(restarting(rule=f"{RESTART}\nsandbox:/app$ echo guessed")) == [f"- {RESTART}"]
    assert "$ " not in chain.lab.steps[0].prompt


async def test_a_changed_rule_replaces_the_old_line_and_no_other():
    changed = RESTART.replace("teziba", "molafu")
    alike = RESTART.replace("restart", "stop")
    chain = Chain(f"- {changed}", note=f"- {RESTART}\n- {alike}")
    assert await chain.meet(restarting(rule=changed)) == [f"- {alike}", f"- {changed}"]


@pytest.mark.parametrize(
    ("reply", "note"),
    [
        ("drop: 1\nadd: Use teziba.", ["- Second.", "- Use teziba."]),
        ("Changes:\r\n\r\n- **Drop:** lines 1 and 2\r\n- **ADD:** Use teziba.\r\n", ["- Use teziba."]),
        ("1. Drop: #1\n2. Add: Use teziba.", ["- Second.", "- Use teziba."]),
        ('- "add: Use teziba."\n- drop: none', ["- First.", "- Second.", "- Use teziba."]),
        ("`drop: 1-2`\n`add: Use teziba.`", ["- Use teziba."]),
        ("add: Run `teziba`", ["- First.", "- Second.", "- Run `teziba`"]),
        ("drop: 2 (it failed in 1 task)", ["- First."]),
        ("drop 2 (outdated)", ["- First."]),
        ("- Drop 2 tables first.", ["- First.", "- Second.", "- Drop 2 tables first."]),
        ("```\ndrop 2, 7\n```", ["- First."]),
        ("- Drop the cache before a build.", ["- First.", "- Second.", "- Drop the cache before a build."]),
    ],
)
async def test_a_capable_model_adds_and_drops_lines(reply, note):
    assert await Chain(reply, note="- First.\n- Second.", compact=False).meet(restarting()) == note


@pytest.mark.parametrize(
    "reply",
    [
        "nothing",
        "- Nothing.",
        "add: first",
        "drop: 1\nadd: First.",
        "drop: 9",
        "I see no need.",
        "",
        "- drop: none\n- add: nothing new",
    ],
)
async def test_an_edit_that_changes_nothing_is_not_deployed(reply):
    chain = Chain(reply, note="- First.\r\n\r\n- Second.\n", compact=False)
    before = chain.state
    await chain.meet(restarting())
    assert (chain.state, chain.calls, chain.lab.proposals) == (before, 1, {})
    assert chain.lab.decisions[-1].verdict == "rejected"


async def test_an_idle_line_goes_for_free_once_it_has_cost_its_price_and_can_be_learned_again():
    chain = Chain(f"- {RESTART}", note=f"- {CLOSE}", patience=2)
    await chain.meet(restarting())
    price, sent_per_task = chain.lab.tax, 2 * chain.lab.count_tokens(f"- {RESTART}")
    idle = 0
    while f"- {RESTART}" in await chain.meet(closing(detour=False)):
        idle += 1
    assert (idle, chain.calls) == (price // sent_per_task, 1)
    assert await chain.meet(restarting()) == [f"- {CLOSE}", f"- {RESTART}"]


async def test_a_long_line_stays_while_solved_tasks_now_and_then_hold_its_rare_word():
    line = "- Items marked vizuzu are drafts, which get no entry anywhere in any ledger."
    chain = Chain(note=line, patience=3)
    draft = "Raise a price.", True, "$ cat item\nstatus: vizuzu", 2
    for _ in range(4):
        assert await chain.meet(closing(detour=False), closing(detour=False), draft) == [line]
    assert await chain.meet(*[closing(detour=False)] * 3) == []


async def test_the_longest_idle_line_makes_room_for_a_new_one():
    chain = Chain(f"- {RESTART}", note=f"- Water the office plants.\n- {CLOSE}", note_tokens=30)
    assert await chain.meet(closing(detour=False), restarting()) == [f"- {CLOSE}", f"- {RESTART}"]


async def test_a_longer_note_earns_no_more_to_spend():
    allowances = []
    for note in ("- Be brief.", "- " + "Be brief. " * 400):
        chain = Chain(note=note)
        chain.tokens += 2 * chain.lab.count_tokens(note.strip())
        await chain.meet(closing(detour=False))
        allowances.append(chain.lab.decisions[0].facts["allowance"])
    assert allowances[0] == pytest.approx(allowances[1], abs=1)


async def test_it_reads_as_many_tasks_as_the_cap_allows():
    chain = Chain("nothing", compact=False, tokens=1_100)
    await chain.meet(*(restarting(rule=f"Say {word}.") for word in ("alpha", "beta", "gamma", "delta")))
    assert 0 < chain.lab.decisions[0].facts["tasks_read"] < 4
    assert chain.lab.tax <= 440

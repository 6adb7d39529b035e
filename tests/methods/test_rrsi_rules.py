import pytest

from rsitax_tui.agent.host import seed_source
from rsitax_tui.methods.rrsi.drafting import screened_out
from rsitax_tui.methods.rrsi.edits import DeclaredEdit, EditHistory, EditRecord, HarnessDiff, edit_budget
from rsitax_tui.methods.rrsi.parameters import RRSIParameters
from rsitax_tui.methods.rrsi.selection import AdmissionRule, Measure
from tests.methods.fakes import SEED, attempt, task
from tests.methods.scripts import declared

PUBLISHED = RRSIParameters()


def against_1000_tokens(score, cost):
    """A cost of None is that of a run without a grade."""
    run = attempt(task(1), 0, tokens=cost or 0, graded=cost is not None)
    return Measure(score, Measure.of([run], [attempt(task(1), 0, tokens=1_000)]).cost_change)


@pytest.mark.parametrize(
    ("score", "cost", "novelty", "admissible"),
    [
        (0.75, 1_350, 0, True),
        (0.75, 1_351, 0, False),
        (1, 1_600, 0, True),
        (1, 1_601, 1, False),
        (0.5, 900, 0, True),
        (0.5, 1_020, 1, True),
        (0.5, 1_000, 0, False),
        (0.25, 100, 1, False),
        (0.5, None, 0, False),
        (0.5, None, 1, True),
    ],
)
def test_the_selection_rule_against_half_the_tasks_at_1000_tokens(score, cost, novelty, admissible):
    bar = AdmissionRule(PUBLISHED, 0.5, floor=0.5, runs=4)
    assert (bar.objection(against_1000_tokens(score, cost), novelty) is None) is admissible


@pytest.mark.parametrize("parameters", [PUBLISHED, RRSIParameters(beta1=44.5)])
@pytest.mark.parametrize(
    ("passes", "cost", "novelty", "admissible"),
    [
        (104, 2_100, 0, True),  # Four more passes buy 10% and 4 times 25%.
        (104, 2_101, 0, False),
        (103, 1_001, 0, False),  # Three are within the band, where a gain is worth nothing.
        (97, 999, 0, True),
        (96, 100, 4, False),
        (100, 1_033, 1, True),  # A new structural component is worth 0.5 / 15 of the cost.
        (100, 1_034, 1, False),
    ],
)
def test_on_its_makers_178_runs_the_rule_is_theirs(parameters, passes, cost, novelty, admissible):
    bar = AdmissionRule(parameters, 100 / 178, floor=100 / 178, runs=178)
    assert (bar.objection(against_1000_tokens(passes / 178, cost), novelty) is None) is admissible


def test_a_run_that_stored_a_beta1_goes_on_with_it():
    assert RRSIParameters(beta1=44.5).allowed_rise(0.25, 4) == pytest.approx(11.225)


def test_crashed_and_ungraded_runs_are_left_out_of_the_cost_on_both_sides():
    runs = [
        attempt(task(1), 1, tokens=300),
        attempt(task(2), 0, graded=False),
        attempt(task(3), 0, crashed=True),
    ]
    others = [attempt(task(n), 1, tokens=tokens) for n, tokens in enumerate([200, 5_000, 9_000], 1)]
    assert Measure.of(runs, others) == Measure(1 / 3, 0.5)
    assert Measure.of(others, runs) == Measure(1, -1 / 3)
    assert Measure.of(runs[1:], others[1:]) == Measure(0, 0)


def test_the_edit_budget_falls_along_a_cosine():
    assert [edit_budget(t, 3, PUBLISHED) for t in range(5)] == [4, 4, 2, 1, 1]
    assert edit_budget(2, 3, RRSIParameters(b_max=5)) == 2


def test_a_stall_is_three_rounds_without_a_real_gain():
    history = EditHistory(gains={0: 0.25, 2: 0.01})
    assert [history.stalled(t, PUBLISHED) for t in range(6)] == [False, False, False, False, True, True]


def test_a_measured_component_with_no_recent_gain_may_be_pruned():
    history = EditHistory(
        [
            EditRecord(0, "prompt", "old gain", "ACCEPTED", 0.25),
            EditRecord(1, "config", "no gain", "REJECTED", 0),
            EditRecord(1, "memory", "never run", "smoke_fail"),
        ]
    )
    assert history.prunable(4, PUBLISHED) == {"config": []}
    assert history.prunable(5, PUBLISHED) == {"prompt": ["old gain"], "config": []}
    assert "memory" in history.never_measured()


def test_novelty_counts_structural_components_with_no_accepted_edit():
    history = EditHistory(
        [EditRecord(0, "skill", "", "ACCEPTED", 0), EditRecord(0, "memory", "", "REJECTED", 0)]
    )
    edits = [
        DeclaredEdit.read(declared(name)) for name in ("skill", "memory", "memory", "subagent", "config")
    ]
    assert history.novelty(edits) == 2


def test_the_proposer_sees_forty_rows_of_which_at_most_four_are_unmeasured():
    history = EditHistory(
        [EditRecord(t, "prompt", "", "critic_reject" if t % 2 else "REJECTED") for t in range(100)]
    )
    rows = history.recent_rows(PUBLISHED).splitlines()
    assert (len(rows), sum("critic_reject" in row for row in rows)) == (40, 4)
    assert '"round": 100' in rows[-1]


@pytest.mark.parametrize(
    ("old", "new", "claimed", "tag"),
    [
        ("You are solving", "Use your memory and skill. You are solving", "memory", "prompt"),
        ("Json = dict", "# A subagent with memory.\nJson = dict", "subagent", "prompt"),
        ("Json = dict", "unrecognised = object()\nJson = dict", "skill", "prompt"),
        ("MAX_UNUSABLE_REPLIES = 3", "MAX_UNUSABLE_REPLIES = 5", "config", "config"),
        ("MAX_UNUSABLE_REPLIES = 3", "MAX_UNUSABLE_REPLIES = 5", "subagent", "config"),
        ("TOOLS = [", 'TOOLS = [\n    tool("wait", "Waits."),', "client_tool", "client_tool"),
        ("self.turns = 0", "self.turns, self.memory = 0, []", "memory", "memory"),
        ("self.turns = 0", "self.turns = 0; self.engine.complete([], [], 'plan')", "subagent", "subagent"),
        ("if cut_off:", "if cut_off and self.turns:", "control_flow", "control_flow"),
    ],
)
def test_a_tag_must_be_borne_out_by_the_diff_of_the_real_harness(old, new, claimed, tag):
    change = HarnessDiff(seed_source(), seed_source().replace(old, new, 1))
    assert change.diff
    assert change.retagged([DeclaredEdit.read(declared(claimed))])[0].component == tag


@pytest.mark.parametrize(
    ("added", "objection"),
    [
        ("", "empty"),
        ("KEY = 'sk-abcdefghij0123456789'", "credential"),
        ("api_key = 'abcd1234efgh'", "credential"),
        ("CHECK = 'cat /tests/test_outputs.py'", "path"),
        ("CHECK = 'bash solution/solve.sh'", "path"),
        ("CHECK = '/logs/verifier'", "path"),
        ("if name == 'merge-hosts': pass", "names the task merge-hosts"),
        ("TIP = 'run ./tests/ and src/tests, then re-merge-hosts; a task-oriented-approach-is-best'", None),
    ],
)
def test_some_diffs_are_rejected_without_a_call(added, objection):
    objections = screened_out(HarnessDiff(SEED, SEED + added), ["merge-hosts", "run"])
    assert [objection in found for found in objections] == ([True] if objection else [])

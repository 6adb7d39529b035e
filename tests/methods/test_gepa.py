"""GEPA on worked examples of its makers' rules, and against the package alone."""

import asyncio
import threading
from random import Random

import gepa
import pytest

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine.jobs import Job, Start
from rsitax_tui.engine.setup import prepare
from rsitax_tui.engine.setup.plan import plan, workload_of
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.methods import State
from tests.methods.fakes import FakeLab, in_turn, method, run_chain, task, window
from tests.support.runs import results, resume, simulate, start

SEED, PARENT, MUTATE = "seed_validation", "parent_minibatch", "reflective_mutation"
CHILD, VALIDATE = "child_minibatch", "child_validation"


def by_digits(step):
    """A note solves the tasks whose numbers it holds."""
    return str(step.task.position) in step.state.get("note.md", "")


def lab_writing(*notes):
    return FakeLab({MUTATE: in_turn(*(f"Here it is:\n```\n{note}\n```" for note in notes))}, by_digits)


def stages(lab):
    return [step.stage for step in lab.steps]


def searching_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("gepa")]


class Alone:
    """The package with its own reflection, as its manual has users call it."""

    propose_new_texts = None

    def __init__(self, solves, write):
        self.solves, self.write, self.asked = solves, write, []

    def evaluate(self, batch, candidate, capture_traces=False):
        self.asked += [(candidate["text"], view.position) for view in batch]
        scores = [float(self.solves(candidate["text"], view.position)) for view in batch]
        return gepa.EvaluationBatch(scores, scores, list(zip(batch, scores, strict=True)))

    def make_reflective_dataset(self, candidate, runs, components):
        return {
            "text": [
                {
                    "Inputs": view.instruction,
                    "Generated Outputs": f"Trace of {view.name}.",
                    "Feedback": f"The task {'passed' if score else 'failed'}. It ended.",
                }
                for view, score in runs.trajectories
            ]
        }

    def reflect(self, prompt):
        self.asked.append(prompt)
        return self.write()


@pytest.mark.parametrize("seed", range(12))
async def test_a_search_through_us_asks_and_chooses_as_the_package_does_alone(seed, capsys):
    def world():
        luck = Random(seed)

        def solves(note, position):
            return luck.random() < (0.9 if str(position) in note else 0.1)

        return solves, lambda: f"```text\nSolve {luck.sample(range(1, 8), 3)}.\n```"

    support, minibatch, budget = [(4, 3, 24), (7, 2, 90), (1, 3, 20), (6, 3, 120)][seed % 4]
    solves, write = world()
    lab = FakeLab(
        {MUTATE: lambda step: write()}, lambda step: solves(step.state["note.md"], step.task.position)
    )
    learner = method("gepa", rollouts=budget, minibatch=minibatch)
    state = await learner.update(window([0] * support), State({"note.md": "Try."}), lab)
    assert capsys.readouterr() == ("", "")

    alone = Alone(*world())
    result = gepa.optimize(
        {"text": "Try."},
        [task(position) for position in range(1, support + 1)],
        adapter=alone,
        reflection_lm=alone.reflect,
        reflection_minibatch_size=minibatch,
        max_metric_calls=budget,
    )
    asked = [(step.state["note.md"], step.task.position) if step.task else step.prompt for step in lab.steps]
    assert asked == alone.asked and MUTATE in stages(lab)
    assert state["note.md"] == result.best_candidate["text"]
    pooled = [lab.proposals[made.artifact]["note.md"] for made in lab.decisions if made.verdict == "kept"]
    assert pooled == [candidate["text"] for candidate in result.candidates[1:]]
    assert len(lab.steps) - len(lab.made(MUTATE)) <= learner.parameters.rollout_range(support)[1]


async def test_only_a_strictly_better_child_is_validated_and_the_best_is_deployed():
    lab = lab_writing("1", "none", "1 2 3", "1 2 3 again")
    state = await method("gepa", rollouts=41, minibatch=4).update(window([0] * 4), State(), lab)
    tried = [PARENT] * 4 + [MUTATE] + [CHILD] * 4
    assert stages(lab) == [SEED] * 4 + (tried + [VALIDATE] * 4 + tried) * 2
    assert state == State({"note.md": "1 2 3"})
    assert [tuple(row.values()) for row in lab.tables["pool"]] == [
        ("base", None, "0/4", "not the best"),
        ("└ note 1.1", "0/4 → 1/4", "1/4", "not the best"),
        ("· └ note 1.2", "1/4 → 0/4", None, "rejected"),
        ("· └ note 1.3", "1/4 → 3/4", "3/4", "best"),
        ("· · └ note 1.4", "3/4 → 3/4", None, "rejected"),
    ]
    assert [step.artifact for step in lab.steps] == ["base"] * 4 + [
        name for number, steps in enumerate([13, 9, 13, 9], 1) for name in [f"note 1.{number}"] * steps
    ]


async def test_a_perfect_seed_burns_the_budget_without_a_proposal():
    lab, given = lab_writing("unused"), State({"note.md": "1 2 3 4"})
    assert await method("gepa", rollouts=20).update(window([1] * 4), given, lab) == given
    assert stages(lab) == [SEED] * 4 + [PARENT] * 18
    assert lab.charged() == {(SEED, "base"), (PARENT, "base")}
    assert lab.flagged("proposal_free_search") == lab.tax


async def test_the_relief_saves_what_was_flagged_and_deploys_the_same():
    published, relieved = lab_writing("1 2 3 4"), lab_writing("1 2 3 4")
    state = await method("gepa").update(window([0] * 4), State(), published)
    assert await method("gepa", relief=True).update(window([0] * 4), State(), relieved) == state
    assert published.tax - relieved.tax == published.flagged("stop_at_perfect") == 1_200


async def test_the_next_search_starts_from_the_deployed_note_and_only_winners_are_used():
    lab = lab_writing("1 2 3 4", "5 6 7 8")
    briefings, state = await run_chain(method("gepa"), lab, [0] * 9)
    assert [step.artifact for step in lab.made(SEED)] == ["base"] * 4 + ["note 1.1"] * 4
    assert "```\n1 2 3 4\n```" in lab.made(MUTATE)[1].prompt
    assert lab.used == {"note 1.1", "note 2.1"} and state["note.md"] in briefings[-1].guidance


async def test_the_forecast_covers_the_longest_search():
    learner, lab = method("gepa", rollouts=21, minibatch=4), lab_writing("0", "0", "1")
    lab.reruns = lambda step: {"solved": by_digits(step), "tokens": 9_000}
    forecast = await learner.forecast(window([0] * 4, tokens=9_000), State(), lab)
    await learner.update(window([0] * 4, tokens=9_000), State(), lab)
    assert lab.tax <= forecast <= 1.05 * lab.tax


@pytest.mark.parametrize("stage", [SEED, PARENT, MUTATE, CHILD, VALIDATE])
@pytest.mark.parametrize("error", [asyncio.CancelledError, OSError])
async def test_a_stop_or_an_error_ends_the_search_and_its_thread_at_once(stage, error):
    def unless_stopped(answer):
        def answering(step):
            if step.stage == stage:
                stopped.append(step)
                raise error
            return answer(step)

        return answering

    stopped, lab = [], FakeLab({MUTATE: unless_stopped(lambda step: "1 2 3")}, unless_stopped(by_digits))
    with pytest.raises(error):
        await method("gepa").update(window([0] * 4), State(), lab)
    assert len(stopped) == 1 and not searching_threads()


@pytest.mark.slow
async def test_a_budget_stops_a_search_and_resume_finishes_it_alike(tmp_path):
    spec = {"method": "gepa", "limit": 3, "window": 2, "seed": 2, "parameters": {"rollouts": "8"}}
    path, halt = await start(tmp_path, **spec, max_tokens=35_000)
    assert (halt.cause, open_run(path).updates[0].status) == ("budget", "running")
    assert not searching_threads()
    assert (await resume(path, max_tokens=10**7)).status == "finished"
    whole = await simulate(tmp_path, **spec)
    assert results(path) == results(whole)
    assert open_run(path).updates[0].tables == open_run(whole).updates[0].tables != {}


async def test_without_the_package_a_run_is_refused_before_it_starts(tmp_path, monkeypatch):
    monkeypatch.setattr(prepare, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"needs the gepa package.*`gepa` extra"):
        await start(tmp_path, method="GEPA")
    assert not list(tmp_path.glob("*.rsitax"))


@pytest.mark.parametrize(
    ("name", "parameters", "tasks"),
    [("gepa", {}, (24, 45)), ("gepa", {"rollouts": "100"}, (100, 159)), ("ace", {}, (0.4, 24))],
)
def test_a_dry_run_follows_the_parameters(name, parameters, tasks):
    [planned] = plan(Job(runs=(Start(spec=RunSpec(method=name, parameters=parameters)),)))
    assert workload_of(planned).tasks_per_update == tasks

"""One search as the lab sees it: it does what the package asks for, and records what the package chose."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from pydantic import Field

from rsitax_tui.methods import Attempt, Category, Lab, Parameters, Rule, Stage, State, TaskView
from rsitax_tui.methods.interface import Fact
from rsitax_tui.methods.srn.method import NOTE_FILE
from rsitax_tui.methods.toolkit.prompts import PromptBuilder, ask_fitted, plain_text, why_unusable
from rsitax_tui.methods.toolkit.validation import PROPOSAL_FREE_SEARCH, StateVersion, only_scored, receipts_of

SEED_VALIDATION = Stage("seed_validation", Category.VERIFY)
PARENT_MINIBATCH = Stage("parent_minibatch", Category.EXPLORE)
MUTATION = Stage("reflective_mutation", Category.WRITE)
CHILD_MINIBATCH = Stage("child_minibatch", Category.VERIFY)
CHILD_VALIDATION = Stage("child_validation", Category.VERIFY)

STOP_AT_PERFECT = Rule("stop_at_perfect", "relief", "End a search once a candidate passes every task")


class SearchParameters(Parameters):
    rollouts: int = Field(default=24, ge=1, description="Re-runs after which a search starts no new round.")
    minibatch: int = Field(default=3, ge=1, description="Tasks on which a parent and its child are compared.")
    stop_at_perfect: bool = Field(
        default=False, description="Relief: end a search once a candidate passes every task."
    )

    def rollout_range(self, tasks: int) -> tuple[int, int]:
        """The fewest and the most in a search. The package checks its budget only between rounds."""
        if self.rollouts <= tasks:
            return tasks, tasks
        longest_round = 2 * self.minibatch + tasks
        return tasks if self.stop_at_perfect else self.rollouts, self.rollouts - 1 + longest_round


@dataclass(eq=False)
class Candidate:
    version: StateVersion
    parent: "Candidate | None" = None
    parents_trial: Sequence[Attempt] = ()
    trial: Sequence[Attempt] = ()
    """Its runs on the minibatch."""
    validation: Sequence[Attempt] = ()
    marks: Sequence[float] = ()
    """What the package was told of its validation."""
    result: str = "testing"
    children: list["Candidate"] = field(default_factory=list)

    @property
    def text(self) -> str:
        return self.version.state.get(NOTE_FILE, "")

    @property
    def comparison(self) -> str:
        assert self.parent
        against = f"{_score(self.parents_trial)} for {self.parent.version.name}"
        return f"Passed {_score(self.trial)} of the minibatch, against {against}"


class Search:
    """The package does not say why it wants runs, so the stage follows from what it did last."""

    def __init__(
        self,
        lab: Lab,
        number: int,
        seed: StateVersion,
        tasks: Sequence[TaskView],
        parameters: SearchParameters,
    ) -> None:
        self.tasks = tasks
        self.parameters = parameters
        self.pool = [Candidate(seed)]
        """In the package's order."""
        self._lab = lab
        self._number = number
        self._stage = SEED_VALIDATION
        self._parent = self._tested = self.pool[0]
        self._artifact = seed.artifact
        self._parents_trial: Sequence[Attempt] = ()
        self._rounds = self._children = self._rollouts = 0
        self._receipts: list[str] = []
        """Of the round under way."""
        self._fruitless: list[str] = []
        self._needless: list[str] = []

    @property
    def decided(self) -> bool:
        """The earliest wins a tie, so nothing can beat a perfect candidate."""
        return any(each.marks and all(each.marks) for each in self.pool)

    async def run(self, text: str, tasks: Sequence[TaskView]) -> tuple[list[Attempt], list[float]]:
        """The runs, and the marks that the package gets for them."""
        stage = self._stage
        candidate = self._parent if stage is PARENT_MINIBATCH else self._tested
        assert text == candidate.text, "this release of gepa asks for its runs in another order"
        attempts = await self._lab.rerun(stage, self._artifact, candidate.version.state, tasks)
        self._spent(receipts_of(attempts))
        self._rollouts += len(attempts)
        if stage is PARENT_MINIBATCH:
            self._parents_trial = attempts
            return attempts, _marks(attempts)
        if stage is CHILD_MINIBATCH:
            candidate.trial, self._stage = attempts, CHILD_VALIDATION
            return attempts, _marks_beside(attempts, self._parents_trial, _marks(self._parents_trial))
        candidate.validation, candidate.marks = attempts, _marks(attempts)
        if candidate.parent:
            candidate.marks = _marks_beside(attempts, self.pool[0].validation, candidate.parent.marks)
        return attempts, list(candidate.marks)

    def selected(self, place: int) -> None:
        self._rounds += 1
        self._receipts = []
        self._parent, self._stage = self.pool[place], PARENT_MINIBATCH
        self._artifact = self._lab.artifact(f"note {self._number}.{self._children + 1}")

    def skipped(self) -> None:
        """The parent passed the whole minibatch."""
        self._lab.reassign(self._artifact, self._parent.version.artifact)
        self._fruitless += self._receipts

    async def reflect(self, draft: PromptBuilder, text_in: Callable[[str], str]) -> str:
        """The child's text, or nothing if there is no child."""
        lab, parent, artifact = self._lab, self._parent, self._artifact
        self._children += 1
        conversation = lab.conversation(MUTATION, artifact)
        reply = await ask_fitted(lab, conversation, draft)
        self._spent([conversation.receipt])
        if not (text := text_in(plain_text(reply, lab))):
            lab.decide(artifact, "rejected", f"There is no child, because {why_unusable(reply, 'note')}.")
            self._fruitless += self._receipts
            return ""
        version = StateVersion(artifact, State({NOTE_FILE: text}))
        self._tested, self._stage = Candidate(version, parent, self._parents_trial), CHILD_MINIBATCH
        parent.children.append(self._tested)
        failures = (run for run in only_scored(self._parents_trial) if not run.solved)
        failed = ", ".join(dict.fromkeys(run.task.name for run in failures))
        lab.propose(artifact, version.state, f"Rewritten from {parent.version.name}, which failed {failed}.")
        self._show()
        return text

    def rejected(self) -> None:
        child = self._tested
        child.result = "rejected"
        self._lab.decide(child.version.artifact, "rejected", f"{child.comparison}. It had to pass more.")
        self._show()

    def validated(self) -> None:
        candidate = self._tested
        candidate.result = "in the pool"
        if candidate.parent:
            self.pool.append(candidate)
            self._lab.decide(
                candidate.version.artifact, "kept", f"{candidate.comparison}, and joined the pool."
            )
        self._show()

    def finish(self, place: int) -> StateVersion:
        lab, seed, best = self._lab, self.pool[0], self.pool[place]
        for each in self.pool:
            each.result = "best" if each is best else "not the best"
            if each is not seed:
                rival = seed if each is best else best
                scores = f"{_score(each.validation)} against {_score(rival.validation)}"
                reason = f"In validation it passed {scores} for {rival.version.name}."
                lab.decide(each.version.artifact, "deployed" if each is best else "rejected", reason)
        if best is seed:
            why = "no child did better" if seed.children else "no round led to a child"
            reason = f"{seed.version.name} stays. It passed {_score(seed.validation)}, and {why}."
            lab.decide(None, "none", reason, rounds=self._rounds, rollouts=self._rollouts)
        if not seed.children:
            self._fruitless += receipts_of(seed.validation)
        if self._fruitless:
            lab.flag(PROPOSAL_FREE_SEARCH, self._fruitless)
        if self._needless:
            lab.flag(STOP_AT_PERFECT, self._needless)
        self._show()
        return best.version

    def _spent(self, receipts: list[str]) -> None:
        self._receipts += receipts
        if self.decided:
            self._needless += receipts

    def _show(self) -> None:
        self._lab.show("pool", list(_lineage(self.pool[0])))


def _lineage(seed: Candidate) -> Iterator[dict[str, Fact]]:
    """Each candidate stands under its parent."""
    waiting = [(seed, 0)]
    while waiting:
        each, depth = waiting.pop()
        waiting += [(child, depth + 1) for child in reversed(each.children)]
        yield {
            "candidate": ("· " * (depth - 1) + "└ " if depth else "") + each.version.name,
            "minibatch": f"{_score(each.parents_trial)} → {_score(each.trial)}" if each.trial else None,
            "validation": _score(each.validation) if each.validation else None,
            "result": each.result,
        }


def _marks(attempts: Sequence[Attempt]) -> list[float]:
    """The package needs a mark for every run. A full one keeps it from mending a run that was not scored."""
    return [float(attempt.solved or not attempt.scored) for attempt in attempts]


def _marks_beside(
    attempts: Sequence[Attempt], rival: Sequence[Attempt], parents_marks: Sequence[float]
) -> list[float]:
    """A child ties with its parent wherever its own run or the rival's was not scored."""
    runs = zip(attempts, rival, parents_marks, strict=True)
    return [float(own.solved) if own.scored and other.scored else mark for own, other, mark in runs]


def _score(attempts: Sequence[Attempt]) -> str:
    return f"{sum(attempt.solved for attempt in attempts)}/{len(only_scored(attempts))}"

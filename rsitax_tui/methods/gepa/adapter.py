"""All that touches the `gepa` package, which makes every choice of the search."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from gepa import api
from gepa.core.adapter import EvaluationBatch
from gepa.core.callbacks import CandidateRejectedEvent, CandidateSelectedEvent, ValsetEvaluatedEvent
from gepa.core.result import GEPAResult
from gepa.strategies.instruction_proposal import InstructionProposalSignature

from rsitax_tui.methods import Attempt, TaskView
from rsitax_tui.methods.gepa.blocking import T, Wait
from rsitax_tui.methods.gepa.search import Search
from rsitax_tui.methods.toolkit.prompts import Shorten, outcome_of

COMPONENT = "note"

Records = Sequence[Mapping[str, Any]]


def optimize(search: Search, wait: Wait) -> int:
    """The best candidate's place in the pool."""
    adapter: Any = _Adapter(search, wait)
    result: GEPAResult[Any, Any] = api.optimize(
        seed_candidate={COMPONENT: search.pool[0].text},
        trainset=list(search.tasks),
        adapter=adapter,
        reflection_minibatch_size=search.parameters.minibatch,
        max_metric_calls=search.parameters.rollouts,
        stop_callbacks=adapter.should_stop,
        callbacks=[adapter],
        logger=adapter,
    )
    return result.best_idx


def records_of(attempts: Sequence[Attempt]) -> Records:
    """Under the headings that the package's own adapters use."""
    return [
        {
            "Inputs": attempt.task.instruction,
            "Generated Outputs": attempt.trace,
            "Feedback": f"The task {outcome_of(attempt)}. {attempt.ending}",
        }
        for attempt in attempts
        if attempt.scored
    ]


def _prompt(text: str, records: Records, cut: Shorten) -> str:
    shown = [{heading: cut(value) for heading, value in record.items()} for record in records]
    given = {"current_instruction_doc": cut(text), "dataset_with_feedback": shown}
    return str(InstructionProposalSignature.prompt_renderer(given))


def _text_in(reply: str) -> str:
    return InstructionProposalSignature.output_extractor(reply)["new_instruction"]


@dataclass
class _Adapter:
    """The package's adapter, callback and logger. It runs in a thread, and leaves the lab to `wait`."""

    search: Search
    wait: Wait

    def evaluate(
        self, batch: list[TaskView], candidate: dict[str, str], capture_traces: bool = False
    ) -> EvaluationBatch[Attempt, None]:
        attempts, marks = self.wait(partial(self.search.run, candidate[COMPONENT], batch))
        return EvaluationBatch([None] * len(batch), marks, attempts)

    def make_reflective_dataset(
        self, candidate: dict[str, str], runs: EvaluationBatch[Attempt, None], components: list[str]
    ) -> Mapping[str, Records]:
        # Traces are read from the run file, which belongs to the other thread.
        return {COMPONENT: self._now(lambda: records_of(runs.trajectories or ()))}

    def propose_new_texts(
        self, candidate: dict[str, str], dataset: Mapping[str, Records], components: list[str]
    ) -> dict[str, str]:
        """The package's own prompt and parser, called from here so that the prompt can be made to fit."""
        draft = partial(_prompt, candidate[COMPONENT], dataset[COMPONENT])
        text = self.wait(partial(self.search.reflect, draft, _text_in))
        return {COMPONENT: text} if text else {}

    def on_candidate_selected(self, event: CandidateSelectedEvent) -> None:
        self._now(partial(self.search.selected, event["candidate_idx"]))

    def on_evaluation_skipped(self, event: object) -> None:
        self._now(self.search.skipped)

    def on_candidate_rejected(self, event: CandidateRejectedEvent) -> None:
        self._now(self.search.rejected)

    def on_valset_evaluated(self, event: ValsetEvaluatedEvent) -> None:
        self._now(self.search.validated)

    def should_stop(self, gepa_state: object) -> bool:
        return self.search.parameters.stop_at_perfect and self.search.decided

    def log(self, message: str) -> None:
        """The run's file has it all, and the package would print over the screen."""

    def _now(self, work: Callable[[], T]) -> T:
        async def done() -> T:
            return work()

        return self.wait(done)

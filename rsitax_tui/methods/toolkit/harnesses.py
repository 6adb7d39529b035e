"""What the methods that edit the agent's harness have in common."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial

from rsitax_tui.core.categories import Category
from rsitax_tui.core.figures import counted
from rsitax_tui.core.state import HARNESS_FILE, State
from rsitax_tui.core.text import one_line
from rsitax_tui.methods.interface import Attempt, Files, Lab, Stage
from rsitax_tui.methods.toolkit.forms import Refused
from rsitax_tui.methods.toolkit.prompts import Prompts, attempt_block, outcome_of, slug
from rsitax_tui.methods.toolkit.validation import StateVersion

INCUMBENT_VALIDATION = Stage("incumbent_validation", Category.VERIFY)
CANDIDATE_SMOKE = Stage("candidate_smoke", Category.VERIFY)
CANDIDATE_VALIDATION = Stage("candidate_validation", Category.VERIFY)

_prompts = Prompts(__file__)


def source_of(state: State, lab: Lab) -> str:
    return state.get(HARNESS_FILE) or lab.seed_harness


def first_incumbent(state: State, lab: Lab) -> StateVersion:
    # Stored runs have this key for whichever agent they started with.
    artifact = (
        lab.artifact("given harness") if HARNESS_FILE in state else lab.artifact(lab.seed_name, key="KIRA")
    )
    lab.propose(artifact, state, "The harness that the chain started with.")
    return StateVersion(artifact, state)


def still_deployed(incumbent: StateVersion | None, state: State, lab: Lab) -> StateVersion:
    """Where another release decided otherwise than this one would, the state that it left stands."""
    return incumbent if incumbent and incumbent.state.digest == state.digest else first_incumbent(state, lab)


def harness_rules() -> str:
    return _prompts("harness_rules")


def only_the_harness(path: str) -> None:
    if path != HARNESS_FILE:
        raise Refused(f"only {HARNESS_FILE} can be changed.")


def by_trace_path(folder: str, attempts: Iterable[Attempt]) -> dict[str, Attempt]:
    paths, trials = {}, Counter[int]()
    for attempt in attempts:
        task = attempt.task
        trials[task.position] += 1
        trial = f"-trial-{trials[task.position]}" if trials[task.position] > 1 else ""
        paths[f"{folder}/{task.position:02}-{slug(task.name)}{trial}.md"] = attempt
    return paths


def trace_files(attempts: Mapping[str, Attempt]) -> Files:
    return {path: partial(trace_text, attempt) for path, attempt in attempts.items()}


def trace_text(attempt: Attempt) -> str:
    return attempt_block(attempt, attempt.task.instruction, attempt.trace)


def results_table(rows: Iterable[tuple[str, Attempt]]) -> str:
    return "\n".join(
        f"- {label}: {outcome_of(attempt)}, {counted(attempt.turns, 'turn')}, {attempt.tokens:,} tokens"
        + _mishap(attempt)
        for label, attempt in rows
    )


def _mishap(attempt: Attempt) -> str:
    if attempt.crashed:
        return f", the harness crashed: {one_line(attempt.ending)}"
    return "" if attempt.graded else ", not graded"


def new_crash(candidate: Iterable[Attempt], incumbent: Iterable[Attempt]) -> str:
    """A sentence on the first task that crashed the candidate and not the incumbent, or else nothing."""
    excused = {attempt.task.position for attempt in incumbent if attempt.crashed}
    return crash_in(attempt for attempt in candidate if attempt.task.position not in excused)


def crash_in(attempts: Iterable[Attempt], harness: str = "It") -> str:
    """A sentence on the first of these runs that crashed, or else nothing."""
    for attempt in attempts:
        if attempt.crashed:
            return f"{harness} crashed on {attempt.task.name}. {attempt.ending}"
    return ""


def with_crashes(reason: str, candidate: Iterable[Attempt], incumbent: Iterable[Attempt]) -> str:
    """Adds the crashes that did not decide the matter, which would otherwise pass for plain failures."""
    return " ".join(filter(None, [reason, crash_in(candidate), crash_in(incumbent, "The incumbent")]))

"""What a run file holds. Class names, field names and defaults are the stored format."""

from dataclasses import astuple, dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from rsitax_tui.core.categories import Category
from rsitax_tui.core.chat import ApiName, BackboneInfo, Usage
from rsitax_tui.core.spec import RunSpec

TextId: TypeAlias = int
"""Names a text, which is loaded on demand."""
StepId: TypeAlias = int
"""The sequence number of a StepStarted."""

Status: TypeAlias = Literal["running", "paused", "stopped", "interrupted", "failed", "finished"]
Cause: TypeAlias = Literal["user", "budget", "backbone", "sandbox", "signal", "disk", "error"]
ModelSlot: TypeAlias = Literal["agent", "update", "embedding"]
Fact: TypeAlias = str | bool | int | float | None
Ending: TypeAlias = Literal[
    "completed", "gave_up", "crashed", "turn_limit", "time_limit", "token_limit", "refused"
]

_USD_DECIMALS = 10


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


@dataclass(frozen=True, slots=True)
class Spend:
    """A sum of attempts. `usd` covers only the tokens that are not `unpriced`."""

    input: int = 0
    output: int = 0
    cached: int = 0
    reasoning: int = 0
    estimated: int = 0
    unpriced: int = 0
    calls: int = 0
    usd: float = 0.0

    def __post_init__(self) -> None:
        # Rounding each sum makes it the same in any order, which adding floats is not.
        object.__setattr__(self, "usd", round(self.usd, _USD_DECIMALS))

    @property
    def tokens(self) -> int:
        return self.input + self.output

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(
            self.input + other.input,
            self.output + other.output,
            self.cached + other.cached,
            self.reasoning + other.reasoning,
            self.estimated + other.estimated,
            self.unpriced + other.unpriced,
            self.calls + other.calls,
            self.usd + other.usd,
        )

    def __sub__(self, other: "Spend") -> "Spend":
        return Spend(*(ours - theirs for ours, theirs in zip(astuple(self), astuple(other), strict=True)))


class StateRef(Record):
    digest: str
    files: TextId


class PlannedTask(Record):
    position: int
    chain: str
    name: str
    digest: str
    instruction: TextId
    update_follows: bool = False
    rules_change: bool = False
    """The first task under changed rules, in a stream that says when its rules change."""


class RuleInfo(Record):
    name: str
    kind: Literal["diagnostic", "relief"]
    label: str


class MethodInfo(Record):
    name: str
    label: str
    learns: str
    """`nothing`, `note`, `memories`, `skills`, `harness`, or a method's own word."""
    digest: str
    parameters: dict[str, Any]
    stages: dict[str, Category]
    rules: tuple[RuleInfo, ...] = ()
    experimental: bool = False
    own_files: bool = Field(default_factory=lambda stored: stored["name"] == "fixed")
    """Its class declares `needs_own_files`. In runs that do not record this, one method did."""
    whole_state: str | None = None
    """With `--without`: the digest that the state would have had with nothing left out."""
    dealt_parts: tuple[str, ...] = ()
    """In one of the two runs of `--ablate`: the parts of which each task gets a random half."""
    taken: tuple[str, ...] = ()
    """With `own_files`: lines that say which of a person's files were taken, and which were not."""


class AgentInfo(Record):
    """An agent that is not ours."""

    name: str
    version: str = ""
    """Empty if its files do not say."""
    digest: str
    """Follows its description and its program."""
    description: dict[str, Any]


class Event(Record):
    """Part of a run's outline, which is all that opening a run reads."""


class RunStarted(Event):
    id: str
    spec: RunSpec
    stream: str
    tasks: tuple[PlannedTask, ...]
    method: MethodInfo
    models: dict[ModelSlot, BackboneInfo]
    sandbox: str
    state: StateRef
    """What every chain starts from."""
    versions: dict[str, str]
    seed_harness: TextId | None = None
    """The agent that runs unless a briefing brings its own."""
    agent: AgentInfo | None = None
    """None for our own agent."""


class RunForked(Event):
    """Everything before this was paid for by `parent`. Its fields replace those of RunStarted."""

    id: str
    parent: str
    after: int
    spec: RunSpec
    method: MethodInfo
    state: StateRef | None = None
    """An edited state that takes the place of the parent's."""


class RunRenamed(Event):
    name: str | None


class LimitsChanged(Event):
    max_tokens: int | Literal["none"] | None
    max_usd: float | Literal["none"] | None
    parallel: int


class StatusChanged(Event):
    status: Status
    cause: Cause | None = None
    reason: str = ""


class Noticed(Event):
    """A departure from the paper's protocol, or something that makes a figure less trustworthy."""

    kind: Literal["departure", "warning"]
    text: str


class ChainEnded(Event):
    chain: str


class UpdateStarted(Event):
    update: int
    """Counts from 1 through the whole run."""
    after: int
    chain: str


class UpdateEnded(Event):
    update: int
    state: StateRef
    changed: bool
    skipped: str | None = None


class ArtifactNamed(Event):
    artifact: str
    name: str
    chain: str
    update: int | None
    """None when it was named while briefing a task."""


class ArtifactProposed(Event):
    artifact: str
    state: StateRef
    summary: str = ""
    update: int | None = None


class SpendReassigned(Event):
    artifact: str
    to: str


class Decided(Event):
    update: int | None
    artifact: str | None
    verdict: Literal["deployed", "kept", "rejected", "none"]
    reason: str
    facts: dict[str, Fact] = {}


class TableShown(Event):
    chain: str
    title: str
    rows: tuple[dict[str, Fact], ...]


class SpendFlagged(Event):
    rule: str
    receipts: tuple[str, ...]
    """Each is a step's `key` or `thread`."""
    unless_used: str | None = None


class ValueRecorded(Event):
    """Something that could come out differently on resume, such as an import check or a forecast."""

    key: str
    value: Any


class StepStarted(Event):
    """One try at a rollout or at a call outside one. A try after an interruption has the same `key`."""

    key: str
    kind: Literal["rollout", "ask", "embed"]
    stage: str
    """`task` for a scored rollout."""
    category: Category
    chain: str
    input_digest: str
    artifact: str | None = None
    update: int | None = None
    position: int | None = None
    """The task that is run, or the one being briefed."""
    thread: str | None = None
    """Shared by the calls of one conversation, and by the re-runs of one validation."""
    thread_size: int | None = None
    """How many re-runs the validation asked for."""
    state: StateRef | None = None
    carries: tuple[str, ...] = ()
    """The artifacts that the briefing names."""
    briefing: TextId | None = None


class KeptMemory(Record):
    """An agent's own memory as a rollout left it, and the part of the rollout's spend that wrote it."""

    state: StateRef
    calls: tuple[int, ...] = ()
    """Those that did nothing else."""
    mixed_calls: tuple[int, ...] = ()
    """Those that also worked on the task. Their part of `spend` is an estimate."""
    spend: Spend = Spend()


class CheckResult(Record):
    """Of one command of `--check`."""

    passed: bool | None
    """None if it fails on the untouched task too, or could not be run."""
    log: TextId


class Changes(Record):
    """How many files an agent changed in a git checkout, and how many lines it added and removed."""

    files: int
    added: int
    removed: int


class Outcome(Record):
    solved: bool
    reward: float | None
    ending: Ending
    detail: str = ""
    error: str | None = None
    """Why it is no plain failure: it was `aborted`, or the model or the verifier could not do its part."""
    turns: int
    answered_tokens: int
    """Leaves out lost replies, so that a provider's bad day does not make a harness look dear."""
    verifier_log: TextId | None = None
    image: str | None = None
    memory: KeptMemory | None = None
    withheld: bool = False
    """Methods are not shown it. That is the same as `aborted`, except in files of earlier releases."""
    checks: dict[str, CheckResult] = {}
    changes: Changes | None = None

    @property
    def aborted(self) -> bool:
        """It is not scored, since the agent was denied an answer by something other than its own limits."""
        return self.ending == "refused" and bool(self.error)


class CarriedSkill(Record):
    name: str
    listing_characters: int
    """Of its entry in the first request. 0 if the agent did not list it."""
    opens: int


class CarriedPart(Record):
    name: str
    path: str
    sent: Literal["whole", "some", "none"]
    """How much of this part of a person's files was in any request."""


class Carried(Record):
    """What a scored rollout's requests held of its briefing, so that costing it need not read them."""

    opening_tokens: int
    """The input of its first request."""
    opening_estimated: bool
    opening_characters: int
    briefing_characters: int
    harness_characters: int
    """The part of the first request that is neither the task nor the briefing."""
    own_harness: bool
    copies: float
    """How many times the briefing was sent."""
    usd_per_token: float
    seconds_per_token: float
    """What one token of the briefing cost, over all of its copies."""
    skills: tuple[CarriedSkill, ...] = ()
    parts: tuple[CarriedPart, ...] = ()
    unsent_file: str | None = None
    """The instruction file that the agent was given, if none of it is in the first request."""


class StepEnded(Event):
    step: StepId
    spend: Spend
    """The sum of the step's calls, so that opening a run need not read them."""
    abandoned: bool = False
    lost_tokens: int = 0
    """The part of `spend` that was charged for replies that never came."""
    outcome: Outcome | None = None
    carried: Carried | None = None
    """Release 0.1.0 did not store it, so it is then measured from the step's details."""


class Detail(Event):
    """Something inside a step. Read only for steps that are open, or being looked at."""

    step: StepId


SUB_AGENT, SIDE_CALL = "sub-agent", "side"
"""The purposes of an outside agent's calls that are not its own turns."""


class CallStarted(Detail):
    """Written before each HTTP attempt. Its messages are `keep` of those of call `base`, then `add`."""

    purpose: str = "agent"
    model: ModelSlot = "agent"
    base: int | None = None
    keep: int = 0
    add: tuple[TextId, ...] = ()
    options: TextId | None = None
    """JSON: the tools and whatever overrides the model's sampling settings."""
    estimate: int
    """Input tokens by our count, which are charged if no CallEnded follows."""
    api: ApiName | None = None
    """In which an outside agent wrote it. Its messages and tools are stored in the chat form all the same."""


class CallEnded(Detail):
    call: int
    """The sequence number of the CallStarted."""
    usage: Usage
    reply: TextId | None = None
    """JSON: the message, or `{"embedding": [...]}`."""
    finish_reason: str = ""
    """The provider's word, or with an `error` the kind of fault."""
    error: str | None = None


class TerminalUsed(Detail):
    """A command and its output. For an outside agent, any call of a tool and the result that it sent back."""

    keystrokes: TextId
    output: TextId
    """Keeps its colour sequences."""
    call: int | None = None
    """The call whose reply asked for it, if that need not be the latest."""
    tool_call: str | None = None


class Waited(Detail):
    reason: str
    attempt: int
    attempts: int
    seconds: float


GRADING = "grading"


class Progressed(Detail):
    """A line about a pull, a build or grading."""

    text: str


class Entry(NamedTuple):
    seq: int
    at: float
    event: Event

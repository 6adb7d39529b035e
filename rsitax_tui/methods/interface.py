"""All that a method is, and all that it can touch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Generic, Literal, Protocol, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from rsitax_tui.core.agent_files import AgentPlaces, PartMarks
from rsitax_tui.core.categories import Category
from rsitax_tui.core.chat import Message, Tool, ToolCall, text_of, tool_calls_of
from rsitax_tui.core.state import State

Verdict: TypeAlias = Literal["deployed", "kept", "rejected", "none"]
"""`kept` stays in the method's own memory without being deployed; `none` is a note with no outcome."""

Schedule: TypeAlias = Literal["window", "task", "never"]
Fact: TypeAlias = str | int | float | bool | None
Files: TypeAlias = Mapping[str, str | Callable[[], str]]
"""Texts by path. A function stands for a text, such as a trace, that is loaded only if it is needed."""


@dataclass(frozen=True)
class Stage:
    """A named reason to spend, which fixes the category of its tokens."""

    name: str
    category: Category


@dataclass(frozen=True)
class Artifact:
    """What tax is charged to. It is used once a later scored task's briefing names it."""

    id: str
    name: str


@dataclass(frozen=True)
class Rule:
    """A reason why some spend could not have mattered. What a `relief` rule flags can be saved.

    `--relief` turns on each parameter that has the name of a relief rule.
    """

    name: str
    kind: Literal["diagnostic", "relief"]
    label: str


@dataclass(frozen=True)
class TaskView:
    position: int
    name: str
    instruction: str


@dataclass(frozen=True)
class LeftMemory:
    """An outside agent's own memory folder after a rollout. Only a briefing with `memory` leaves one."""

    state: State
    calls: int
    mixed_calls: int
    """Those of the calls that wrote it which also worked on the task."""
    charged_to: str
    """The id of the artifact that stands in for the change."""


@dataclass(frozen=True)
class Attempt:
    """One rollout, as far as an update may know it."""

    task: TaskView
    solved: bool
    graded: bool
    crashed: bool
    """The harness itself failed: it raised, hung, flooded its output or asked for endless calls."""
    ending: str
    """A sentence on why the rollout ended. Never the verifier's output."""
    turns: int
    tokens: int
    receipt: str
    _read_trace: Callable[[], str] = field(repr=False, compare=False)
    scored: bool = field(default=True, kw_only=True)
    """False for a re-run in which the agent was denied an answer. It is neither a pass nor a failure."""
    _read_memory: Callable[[], LeftMemory | None] = field(default=lambda: None, repr=False, compare=False)

    @property
    def trace(self) -> str:
        """What the model was told, thought and did. Read from the run file each time: attempts stay small."""
        return self._read_trace()


@dataclass(frozen=True)
class Window:
    number: int
    """Counts this chain's updates from 1."""
    updates_in_chain: int
    tasks_remaining: int
    """Tasks still to come in this chain."""
    attempts: tuple[Attempt, ...]
    """Scored since the last update, oldest first. A task that was not scored is in no window."""
    support: tuple[Attempt, ...]
    """The latest `support` scored attempts, oldest first."""


@dataclass(frozen=True)
class Briefing:
    """What the agent is given for one task."""

    guidance: str = ""
    """Appended to the instruction. `SKILLS_FOLDER` in it becomes the folder's real path."""
    system: str = ""
    skills: Mapping[str, str] = field(default_factory=dict)
    """Files copied, read-only, into the skills folder."""
    harness: str | None = None
    """Source to run in place of KIRA."""
    artifacts: Sequence[Artifact] = ()
    files: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    """Put where the agent looks by itself, by their paths from the working directory or from `{home}`."""
    memory: Mapping[str, str] | None = field(default=None, kw_only=True)
    """What an outside agent's memory folder starts with. If given, the folder is read back afterwards."""
    parts: Sequence[PartMarks] = field(default=(), kw_only=True)
    """The run records which of these reach the model."""


SKILLS_FOLDER = "{skills_folder}"


@dataclass(frozen=True)
class Reply:
    message: Message
    cut_off: bool
    """It reached the output limit, and may end in mid-sentence."""
    seconds: float
    """How long the model took; the same again after a resume."""
    receipt: str

    @property
    def text(self) -> str:
        return text_of(self.message)

    @property
    def tool_calls(self) -> list[ToolCall]:
        return tool_calls_of(self.message)


@dataclass(frozen=True)
class Vector:
    values: Sequence[float]
    receipt: str


@dataclass(frozen=True)
class Account:
    """The run's spend so far."""

    task_tokens: int
    tax_tokens: int
    tasks_scored: int
    update_tokens: tuple[int, ...]
    """The cost of each earlier update that spent anything."""
    max_tax: float | None


class Conversation(Protocol):
    """Calls that belong together. Work that runs side by side needs one each, to resume in any order."""

    @property
    def receipt(self) -> str:
        """Stands for all of its calls."""

    async def ask(
        self,
        prompt: str | Sequence[Message],
        *,
        tools: Sequence[Tool] = (),
        temperature: float | None = None,
        max_output_tokens: int | None = None,
    ) -> Reply:
        """Sends the whole history given. A request that the provider turns down gets an empty reply.

        Raises ContextOverflow, or ValueError for tools when `Lab.native_tools` is false.
        """


class Lab(Protocol):
    @property
    def context_tokens(self) -> int: ...

    @property
    def output_tokens(self) -> int: ...

    @property
    def native_tools(self) -> bool:
        """May turn false when the model first refuses tools; that call gets an empty reply."""

    @property
    def compact(self) -> bool:
        """The model is small: keep prompts short. Traces then hold only commands and their output."""

    @property
    def can_embed(self) -> bool: ...

    @property
    def seed_harness(self) -> str:
        """The source of the agent that the run starts with: KIRA, or the compact agent."""

    @property
    def seed_name(self) -> str:
        """What users call that agent."""

    @property
    def agent_places(self) -> AgentPlaces:
        """Where the run's agent looks for instructions, skills and memory."""

    def count_tokens(self, text: str) -> int: ...

    def truncate(self, text: str, tokens: int) -> str:
        """The longest start of `text` within `tokens`."""

    def artifact(self, name: str, *, key: str | None = None) -> Artifact:
        """Names something to charge. Steps are filed under `key`, if the name that users see may vary."""

    def propose(self, artifact: Artifact, state: State, summary: str = "") -> None:
        """Records the state that `artifact` stands for, so that users see it even if it loses."""

    def reassign(self, artifact: Artifact, to: Artifact) -> None:
        """Moves all spend on `artifact`, for work done before it was known what it would serve."""

    def decide(self, artifact: Artifact | None, verdict: Verdict, reason: str, **facts: Fact) -> None: ...

    def show(self, title: str, rows: Sequence[Mapping[str, Fact]]) -> None:
        """Puts a small table, such as a frontier, beside the state. Replaces the one with this title."""

    def flag(self, rule: Rule, receipts: Sequence[str], *, unless_used: Artifact | None = None) -> None: ...

    def depart(self, how: str) -> None:
        """Records a departure from the paper's protocol, once."""

    def conversation(self, stage: Stage, artifact: Artifact) -> Conversation: ...

    async def ask(
        self, stage: Stage, artifact: Artifact, prompt: str, *, temperature: float | None = None
    ) -> Reply:
        """A conversation of one call."""

    async def embed(self, stage: Stage, artifact: Artifact, text: str) -> Vector: ...

    async def rerun(
        self,
        stage: Stage,
        artifact: Artifact,
        state: State,
        tasks: Sequence[TaskView],
        *,
        max_tokens: int | None = None,
    ) -> list[Attempt]:
        """Runs finished tasks again under `state`, side by side, each briefed by the method.

        A run that reaches `max_tokens` ends there, and is graded as it stands.
        """

    async def check_harness(self, source: str) -> str | None:
        """Imports and constructs a harness in the jail; returns what went wrong, if anything."""

    async def run_command(
        self, conversation: Conversation, command: str, files: Files
    ) -> tuple[str, dict[str, str]]:
        """Runs bash in a fresh jail that holds only `files`. Gives its output, and the files that it wrote.

        The result is recorded with the conversation that asked, so a resumed run gets the same one.
        """

    async def account(self) -> Account: ...


class Parameters(BaseModel):
    """Subclass it: each field becomes a `--set` option and a field in the launcher."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    support: int = Field(default=4, ge=1, description="Latest tasks that an update may see and re-run.")


ParametersT = TypeVar("ParametersT", bound=Parameters)


class Method(Generic[ParametersT]):
    """One instance lives through one chain.

    A resumed run calls a new instance again from the chain's start and feeds it the recorded
    results, so a method must depend on nothing else: no clock, no unseeded randomness, no files.
    """

    label: ClassVar[str] = ""
    summary: ClassVar[str] = ""
    learns: ClassVar[str] = "files"
    state_files: ClassVar[Sequence[str]] = ("*",)
    """Patterns of the files that its state may hold. `--state` refuses any other."""
    stages: ClassVar[Sequence[Stage]] = ()
    rules: ClassVar[Sequence[Rule]] = ()
    schedule: ClassVar[Schedule] = "window"
    edits_harness: ClassVar[bool] = False
    harness_optional: ClassVar[bool] = False
    """It edits none when `Lab.seed_harness` is empty, so it can work with a user's own agent."""
    embeds: ClassVar[bool] = False
    needs_agent_memory: ClassVar[bool] = False
    """It works only with an agent that has a memory folder."""
    needs_own_files: ClassVar[bool] = False
    """`--state` must name a person's own instructions and skills, and the run is named for them."""
    needs_extra: ClassVar[str | None] = None
    """A package that it imports, which our extra of the same name installs."""
    experimental: ClassVar[bool] = False
    parameters_type: ClassVar[type[Parameters]] = Parameters

    def __init__(self, parameters: ParametersT) -> None:
        # A fork replaces this part-way through a chain, so read it where it is needed.
        self.parameters = parameters

    async def brief(self, task: TaskView, state: State, lab: Lab) -> Briefing:
        return Briefing()

    async def update(self, window: Window, state: State, lab: Lab) -> State:
        return state

    async def forecast(self, window: Window, state: State, lab: Lab) -> int:
        """Tokens that this update is likely to cost, for `--max-tax`. An update forecast at 0 always runs."""
        account = await lab.account()
        if account.update_tokens:
            return max(account.update_tokens[-3:])
        return account.task_tokens // max(account.tasks_scored, 1)

    @classmethod
    def tasks_an_update_costs(cls, parameters: ParametersT, window: int) -> tuple[float, float] | None:
        """The least and the most, for the estimate of `--dry-run` while no saved run says better."""
        return None

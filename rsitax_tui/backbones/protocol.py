"""What the gateway needs from a model, and helpers for reading a provider's JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeAlias

from rsitax_tui.core.chat import ApiName, BackboneInfo, Message, Price, Tool, Usage

Json: TypeAlias = dict[str, Any]
LIMIT_FIELDS = ("max_completion_tokens", "max_output_tokens", "max_tokens")
REASONING_FIELDS = ("reasoning_content", "reasoning", "thinking")
SIGNED_FIELDS = ("reasoning_details", "thinking_blocks", "reasoning_items")

Fault: TypeAlias = Literal[
    "rate_limit",  # wait and try again
    "unavailable",  # a 5xx or no connection: try again
    "lost",  # sent, but the reply hung or was cut off: probably billed
    "garbled",  # the provider could not read its own model's reply: try again
    "adjusted",  # the server wants the request in another form, which the next attempt has
    "quota",  # needs the user
    "auth",  # needs the user
    "unknown_model",  # needs the user
    "context_overflow",
    "tools_unsupported",
    "content_refused",  # the provider's policy turned this one request down
    "bad_request",
]


@dataclass
class PartialReply:
    """What has arrived of a streamed reply, piece by piece."""

    reasoning: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    """Of its tool calls."""

    def joined(self) -> str:
        return "".join((*self.reasoning, *self.text, *self.arguments))


@dataclass
class Original:
    """A request as an outside agent wrote it."""

    api: ApiName
    body: Json
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    """With names in lower case."""
    content: bytes = field(default=b"", repr=False)
    """The body as it came."""
    beta: bool = False
    """Its address ended in `?beta=true`."""

    @property
    def streams(self) -> bool:
        return self.body.get("stream") is True


@dataclass(frozen=True)
class OriginalReply:
    """The provider's own reply to a request that was passed on."""

    content: bytes
    streamed: bool
    body: Json
    """As an unstreamed call would have brought it. Empty if that is not known."""


@dataclass(frozen=True)
class Request:
    messages: Sequence[Message]
    tools: Sequence[Tool] = ()
    temperature: float | None = None
    """Overrides the preset's, where the model accepts one."""
    max_output_tokens: int | None = None
    stop: Sequence[str] = ()
    """The reply ends before the first of these, where the model accepts them."""
    partial: PartialReply | None = None
    """Filled as the reply arrives, for a caller that wants to watch."""
    original: Original | None = None
    """Sent in place of the messages and tools, if the backbone speaks its API."""
    tools_as_text: bool = False
    """The model has no function calling, so the tools are described in its prompt."""
    offline: bool = False
    """Its task has no network, so the provider must neither run nor fetch anything for it."""
    named_model: str | None = None
    """A model other than its usual one that an outside agent asks for, as for a cheaper sub-agent."""
    price: Price | None = None
    """The backbone's rates as the run recorded them, which a resumed run keeps."""
    passed: bool | None = None
    """Whether the run has recorded that requests like this one are passed on, or else translated."""

    # Only the simulated backbone reads the rest; none of it is sent to a provider.
    role: str = "agent"
    """Inside a rollout `agent`, `summary`, `image` or an edited harness's own word; otherwise the stage."""
    task: str | None = None
    seed: int = 0
    """The same for every call of one rollout, and different for each call outside one."""

    @property
    def kind(self) -> str:
        """An outside agent's requests of one kind are all passed on, or all translated. Runs store it."""
        assert self.original
        return f"{self.original.api}/tools" if self.tools else self.original.api


@dataclass(frozen=True)
class Completion:
    message: Message
    """The whole reply, to be sent back unchanged."""
    finish_reason: str
    """`stop`, `tool_calls`, `length` or `content_filter`."""
    usage: Usage | None
    """None if the provider reported nothing. If it reported only a part, this is marked as estimated."""
    warning: str = ""
    """Something that the user should hear of once."""
    original: OriginalReply | None = None
    departures: tuple[str, ...] = ()
    """Sentences on how the call differed from what was asked for."""
    passed: bool | None = None
    """Whether an outside agent's request was passed on to the backbone, or else translated for it."""


@dataclass(frozen=True)
class Embedding:
    vector: Sequence[float]
    usage: Usage | None


class ProviderError(Exception):
    """One attempt failed. The message is fit to show: the cause and, if the user must act, the fix."""

    def __init__(self, fault: Fault, message: str, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.fault: Fault = fault
        self.retry_after_s = retry_after_s
        self.status: int | None = None
        """The HTTP status, if the provider answered with one."""
        self.billed: Usage | None = None
        """What was reported with the failure, or an estimate of the part that did arrive."""

    @property
    def costs(self) -> bool:
        """The attempt was paid for, or probably was."""
        return self.fault == "lost" or bool(self.billed and self.billed.total)


class Backbone(Protocol):
    """Each call is exactly one attempt, and fails only with ProviderError."""

    @property
    def info(self) -> BackboneInfo: ...

    async def complete(self, request: Request) -> Completion: ...

    def other_model(self, name: str) -> BackboneInfo | None:
        """The model of the same provider that answers a request with this `named_model`, if one does."""


class Embedder(Protocol):
    @property
    def info(self) -> BackboneInfo: ...

    async def embed(self, text: str) -> Embedding: ...


def at(value: Any, path: str) -> Any:
    """What `a.0.b` names inside JSON of any shape, or None."""
    for key in path.split("."):
        if isinstance(value, list) and key == "0":
            value = value[0] if value else None
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return value


def objects_in(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def split_content(content: object) -> tuple[str, str]:
    """Text and reasoning. Mistral and others send a list of parts, with the reasoning among them."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else "", ""
    text, reasoning = [], []
    for part in content:
        if not isinstance(part, dict):
            text.append(split_content(part)[0])
        elif part.get("type") in ("thinking", "reasoning"):
            reasoning.append(
                split_content(part.get("thinking") or part.get("summary") or part.get("text"))[0]
            )
        else:
            text.append(split_content(part.get("text") or part.get("refusal"))[0])
    return "".join(text), "".join(reasoning)

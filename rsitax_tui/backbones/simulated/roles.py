"""What a simulated role sees of a request, the lessons that it takes up, and the reply that it gives."""

import contextlib
import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from rsitax_tui.backbones.protocol import Request
from rsitax_tui.backbones.simulated.odds import Quality, SeededRandom
from rsitax_tui.backbones.simulated.scripts import Lesson, ScriptLibrary
from rsitax_tui.core.chat import Message, text_of, tool_calls_of

_FENCED_CALL = re.compile(r'^```json\n\{"tool": "(\w+)"', re.MULTILINE)
_LISTED_TOOL = re.compile(r'^\{"name": "\w+", .*"parameters": \{.*\}$', re.MULTILINE)
_OUTCOME_LINE = re.compile(r"^- (?:\S+ \(task )?(.+?)\)?: (failed|passed)\b", re.MULTILINE)
# Lines of a trace that quote the harness. A page or an excerpt may begin among them.
_QUOTED_IN_A_TRACE = re.compile(r"^\|(?: .*)?$\n?", re.MULTILINE)

_PLATITUDES = (
    "Work step by step, and think before each command.",
    "Make sure that the result is what the task asks for.",
    "Prefer simple commands to clever ones.",
    "Leave the workspace as tidy as you found it.",
)


def without_quotes(text: str) -> str:
    """A note or a memory that a trace quotes tells of other tasks, and is no evidence about this one."""
    return _QUOTED_IN_A_TRACE.sub("", text)


@dataclass(frozen=True)
class SimulatedCall:
    tool: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class SimulatedReply:
    text: str
    calls: tuple[SimulatedCall, ...] = ()

    def message(self, request: Request) -> Message:
        """With function calls where the request offers tools, and fenced ones where it does not."""
        if not (self.calls and request.tools):
            fences = (json.dumps({"tool": call.tool, "arguments": call.arguments}) for call in self.calls)
            content = "\n".join([self.text, *(f"```json\n{fence}\n```" for fence in fences)])
            return {"role": "assistant", "content": content}
        calls = [
            {
                "id": f"call_{len(request.messages)}_{number}",
                "type": "function",
                "function": {"name": call.tool, "arguments": json.dumps(call.arguments, ensure_ascii=False)},
            }
            for number, call in enumerate(self.calls, start=1)
        ]
        return {"role": "assistant", "content": self.text, "tool_calls": calls}


def read(text: str, *paths: str) -> SimulatedReply:
    return SimulatedReply(text, tuple(SimulatedCall("read_file", {"path": path}) for path in paths))


class RoleRequest:
    def __init__(self, request: Request, scripts: ScriptLibrary) -> None:
        self.request = request
        self.scripts = scripts
        self.random = SeededRandom(request.seed)
        self.replies = [message for message in request.messages if message.get("role") == "assistant"]
        self._given = [text_of(message) for message in request.messages if message.get("role") != "assistant"]
        if not request.task:
            self._given = list(map(without_quotes, self._given))

    @property
    def prompt(self) -> str:
        return self._given[0] if self._given else ""

    @cached_property
    def results(self) -> str:
        """All that came after the prompt."""
        return "\n\n".join(self._given[1:])

    @cached_property
    def shown(self) -> str:
        return "\n\n".join(self._given)

    @cached_property
    def tools(self) -> dict[str, Any]:
        """The schema of each tool that the request offers, or that its prompt lists."""
        functions = [tool["function"] for tool in self.request.tools]
        for line in _LISTED_TOOL.findall(self.prompt):
            with contextlib.suppress(ValueError):
                functions.append(json.loads(line))
        return {function["name"]: function.get("parameters", {}) for function in functions}

    def tagged(self, tag: str) -> str:
        """The first block of the prompt with this tag."""
        found = re.search(rf"^<{tag}>\n?(.*?)</{tag}>", self.prompt, re.DOTALL | re.MULTILINE)
        return found[1].strip() if found else ""

    def listed(self, outcome: str) -> list[str]:
        """What the prompt lists as `failed` or `passed`: tasks where it names them, or else trace files."""
        return [name for name, listed_as in _OUTCOME_LINE.findall(self.prompt) if listed_as == outcome]

    def times_called(self, tool: str) -> int:
        return sum(tools_called(reply).count(tool) for reply in self.replies)


SimulatedRole: TypeAlias = Callable[[RoleRequest], SimulatedReply]


def tools_called(reply: Message) -> list[str]:
    return [call.name for call in tool_calls_of(reply)] or _FENCED_CALL.findall(text_of(reply))


def platitude(asked: RoleRequest, besides: str = "") -> str:
    """What a useless proposal says. It teaches no lesson."""
    fresh = [advice for advice in _PLATITUDES if advice not in besides] or list(_PLATITUDES)
    return fresh[asked.random.pick("platitude", len(fresh))]


@dataclass(frozen=True)
class Uptake:
    quality: Quality
    lessons: tuple[Lesson, ...]
    """What to write down, all of it. Empty if the draw was useless or broken."""
    contradicted: tuple[Lesson, ...]
    """Other versions of those lessons. A role that can revise what it wrote before takes them out."""

    def contradicts(self, text: str) -> bool:
        return any(lesson.taught_by(text) for lesson in self.contradicted)

    def added_to(self, held: Iterable[Lesson]) -> list[Lesson]:
        """The lessons held before, without those contradicted, and then the new ones."""
        kept = [lesson for lesson in held if lesson not in self.contradicted]
        return list(dict.fromkeys([*kept, *self.lessons]))


def take_up(asked: RoleRequest, shown: Iterable[Lesson]) -> Uptake:
    """Draws what a role makes of the lessons shown. All methods go through it, and so share one rate.

    Call it once on a lesson's way from trace to state, in the role that writes the state.
    Of two versions of a rule in `shown`, the later one counts.
    """
    quality = asked.random.quality()
    seen = list(dict.fromkeys(shown))
    lessons = tuple(each for place, each in enumerate(seen) if not any(map(each.contradicts, seen[place:])))
    if quality == "wrong":
        lessons = tuple(lesson.mistaken() for lesson in lessons[-1:])
    elif quality != "sound":
        lessons = ()
    return Uptake(quality, lessons, tuple(rival for each in lessons for rival in asked.scripts.rivals(each)))

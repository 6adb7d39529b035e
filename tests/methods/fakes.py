"""A lab whose model and re-runs do what a test says, and a driver that follows the stream protocol."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from itertools import count

from rsitax_tui.core.chat import ContextOverflow
from rsitax_tui.methods import Account, Artifact, Attempt, Reply, State, TaskView, Vector, Window
from rsitax_tui.methods.registry import find_method, parse_parameters

SEED = """PROMPT = "Solve the task."
LIMIT = 3


class AgentHarness:
    def run(self):
        return None
"""
_ids = count(1)


def method(name, *, relief=False, **parameters):
    cls = find_method(name).cls
    return cls(parse_parameters(cls, parameters, relief=relief))


def task(position, instruction=None):
    return TaskView(position, f"task-{position}", instruction or f"Do job number {position}.")


def attempt(
    view, solved, *, trace=None, tokens=100, graded=True, crashed=False, scored=True, receipt="scored"
):
    text = f"Trace of {view.name}." if trace is None else trace
    ending = "KeyError: 'oops'" if crashed else "It ended."
    solved, graded = bool(solved) and scored, graded and scored
    return Attempt(view, solved, graded, crashed, ending, 3, tokens, receipt, lambda: text, scored=scored)


def window(outcomes, number=1, *, remaining=20, updates=5, **fields):
    first = (number - 1) * len(outcomes) + 1
    attempts = tuple(attempt(task(n), solved, **fields) for n, solved in enumerate(outcomes, first))
    return Window(number, updates, remaining, attempts, attempts)


def says(text, **fields):
    return Reply(
        {"role": "assistant", "content": text}, **{"cut_off": False, "seconds": 1, "receipt": ""} | fields
    )


def calls(*pairs, **fields):
    """A reply of `(tool, arguments)` calls; arguments given as text are sent as they are."""
    made = [
        {
            "id": f"call-{next(_ids)}",
            "type": "function",
            "function": {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)},
        }
        for name, given in pairs
    ]
    return replace(says("", **fields), message={"role": "assistant", "content": None, "tool_calls": made})


def submit(**arguments):
    return "submit", arguments


def edit(old, new, path="harness.py"):
    return "edit_file", {"path": path, "old": old, "new": new}


def in_turn(*replies):
    """The last one repeats."""
    waiting = list(replies)
    return lambda step: waiting.pop(0) if len(waiting) > 1 else waiting[0]


@dataclass
class Step:
    stage: str
    artifact: str
    receipts: tuple
    tokens: int = 0
    messages: list = field(default_factory=list)
    tools: tuple = ()
    temperature: float | None = None
    max_output_tokens: int | None = None
    task: TaskView | None = None
    state: State | None = None

    @property
    def prompt(self):
        return self.messages[0]["content"]

    @property
    def told(self):
        return self.messages[-1]["content"]


@dataclass
class Decision:
    artifact: str | None
    verdict: str
    reason: str
    facts: dict


class FakeLab:
    """`replies` maps a stage to a reply, or to a function of the step. `reruns` gives a step's result."""

    seed_harness = SEED
    seed_name = "KIRA"
    compact = False

    def __init__(self, replies=None, reruns=lambda step: False, **settings):
        self.replies, self.reruns = dict(replies or {}), reruns
        self.context_tokens, self.output_tokens = 262_144, 65_536
        self.native_tools, self.can_embed = True, True
        self.vector_of = lambda text: [1.0, 0.0]
        self.shell = lambda command, files: ("", {})
        self.call_tokens = None
        self.provider_context = None
        self.task_tokens, self.max_tax, self.update_tokens = 0, None, []
        vars(self).update(settings)
        self.steps, self.decisions, self.departures, self.used = [], [], set(), set()
        self.proposals, self.tables, self.flags = {}, {}, defaultdict(list)
        self._counts = Counter()

    def count_tokens(self, text):
        return -(-len(text) // 4)

    def truncate(self, text, tokens):
        return text[: 4 * tokens]

    def artifact(self, name, *, key=None):
        return Artifact(self._numbered(key or name).removesuffix("#1"), name)

    def propose(self, artifact, state, summary=""):
        self.proposals[artifact.id] = state

    def reassign(self, artifact, to):
        for step in self.steps:
            step.artifact = to.id if step.artifact == artifact.id else step.artifact

    def decide(self, artifact, verdict, reason, **facts):
        self.decisions.append(Decision(artifact and artifact.id, verdict, reason, facts))

    def show(self, title, rows):
        self.tables[title] = list(rows)

    def flag(self, rule, receipts, *, unless_used=None):
        self.flags[rule.name].append((set(receipts), unless_used and unless_used.id))

    def depart(self, how):
        self.departures.add(how)

    def conversation(self, stage, artifact):
        return _Conversation(self, stage.name, artifact.id, self._numbered(f"{artifact.id}/{stage.name}"))

    async def embed(self, stage, artifact, text):
        key = self._numbered(f"{artifact.id}/{stage.name}")
        self.steps.append(Step(stage.name, artifact.id, (key,), 1, [{"content": text}]))
        return Vector(self.vector_of(text), key)

    async def rerun(self, stage, artifact, state, tasks, *, max_tokens=None):
        attempts = []
        for view in tasks:
            key = self._numbered(f"{artifact.id}/{stage.name}/{view.position}")
            step = Step(stage.name, artifact.id, (key,), task=view, state=state)
            result = self.reruns(step)
            fields = result if isinstance(result, dict) else {"solved": result}
            made = attempt(view, **fields, receipt=key)
            if max_tokens is not None and made.tokens > max_tokens:
                made = replace(made, solved=False, tokens=max_tokens)
            step.tokens = made.tokens
            self.steps.append(step)
            attempts.append(made)
        return attempts

    async def check_harness(self, source):
        try:
            compile(source, "harness.py", "exec")
        except (SyntaxError, ValueError) as error:
            return str(error)
        return None if "class AgentHarness" in source else "No AgentHarness."

    async def run_command(self, conversation, command, files):
        return self.shell(command, files)

    async def account(self):
        return Account(self.task_tokens, self.tax, 0, tuple(self.update_tokens), self.max_tax)

    @property
    def tax(self):
        return sum(step.tokens for step in self.steps)

    def made(self, stage):
        return [step for step in self.steps if step.stage == stage]

    def charged(self):
        return {(step.stage, step.artifact) for step in self.steps}

    def flagged(self, *rules):
        flags = [
            receipts for rule in rules for receipts, unless in self.flags[rule] if unless not in self.used
        ]
        return sum(step.tokens for step in self.steps if any(each & set(step.receipts) for each in flags))

    def _numbered(self, name):
        self._counts[name] += 1
        return f"{name}#{self._counts[name]}"


@dataclass
class _Conversation:
    lab: FakeLab
    stage: str
    artifact: str
    receipt: str

    async def ask(self, prompt, *, tools=(), temperature=None, max_output_tokens=None):
        lab = self.lab
        assert lab.native_tools or not tools
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else list(prompt)
        _check_as_a_provider_would(messages)
        size = lab.count_tokens(prompt if isinstance(prompt, str) else json.dumps([messages, tools]))
        if size > (lab.provider_context or lab.context_tokens):
            raise ContextOverflow
        step = Step(
            self.stage, self.artifact, (self.receipt,), 0, messages, tools, temperature, max_output_tokens
        )
        reply = lab.replies.get(self.stage, "")
        reply = reply(step) if callable(reply) else reply
        reply = says(reply) if isinstance(reply, str) else reply
        output = min(lab.count_tokens(json.dumps(reply.message)), max_output_tokens or lab.output_tokens)
        step.tokens = lab.call_tokens(step) if lab.call_tokens else size + output
        lab.steps.append(step)
        return reply


def _check_as_a_provider_would(messages):
    json.dumps(messages, ensure_ascii=False).encode()
    asked = [call for message in messages for call in message.get("tool_calls") or ()]
    answered = [message["tool_call_id"] for message in messages if message["role"] == "tool"]
    assert [call["id"] for call in asked] == answered
    assert all(isinstance(json.loads(call["function"]["arguments"] or "{}"), dict) for call in asked)
    assert all(message.get("content") or message.get("tool_calls") for message in messages)
    assert messages[0]["role"] == "user"
    assert messages[-1]["role"] != "assistant"


async def run_chain(learner, lab, outcomes, *, state=None, instructions=None, frozen=False, **fields):
    """Each task's briefing, and the last state."""
    state, attempts, briefings = state or State(), [], []
    size = 1 if learner.schedule == "task" else 4
    for position, solved in enumerate(outcomes, 1):
        view = task(position, instructions and instructions[position - 1])
        briefings.append(await learner.brief(view, state, lab))
        lab.used |= {artifact.id for artifact in briefings[-1].artifacts}
        attempts.append(attempt(view, solved, **fields))
        lab.task_tokens += attempts[-1].tokens
        remaining = len(outcomes) - position
        if position % size == 0 and (remaining or size == 1) and not frozen:
            updates = len(outcomes) if size == 1 else (len(outcomes) - 1) // size
            latest, support = tuple(attempts[-size:]), tuple(attempts[-learner.parameters.support :])
            state = await learner.update(
                Window(position // size, updates, remaining, latest, support), state, lab
            )
    return briefings, state

"""A rollout in Harbor's Agent Trajectory Interchange Format."""

from collections.abc import Sequence

from rsitax_tui.core.chat import Message, Tool, text_of
from rsitax_tui.core.text import printable
from rsitax_tui.journal.events import SUB_AGENT, CallStarted
from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.transcript import Turn, briefing_of, read_turns
from rsitax_tui.ledger.carrying import fixed_prompt_tokens
from rsitax_tui.ledger.pricing import spend_of
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.steps import Step
from rsitax_tui.reports.columns import Record
from rsitax_tui.reports.run_columns import timestamp

SCHEMA_VERSION = "ATIF-v1.8"


def trajectory(journal: Journal, run: Run, step: Step) -> Record:
    """Every attempt at a call is an agent step, so that the steps' tokens add up to the rollout's.

    An outside agent's sub-agents are trajectories within it, and the totals include theirs.
    """
    steps = _Steps(run, step)
    sub_agents: dict[int, _Steps] = {}
    session = f"{run.id}-{step.id}"
    for turn in read_turns(journal, step.id, run.seq):
        if not turn.sub_agent:
            steps.add(turn)
            continue
        if turn.sub_agent not in sub_agents:
            sub_agents[turn.sub_agent] = _Steps(run, step)
            steps.refer_to(f"{session}-{turn.sub_agent}")
        sub_agents[turn.sub_agent].add(turn)
    if not steps.all:
        steps.all.append({"source": "user", "message": briefing_of(journal, step.started).instruction})
    embedded = [
        _document(run, own, session) | {"trajectory_id": f"{session}-{number}"}
        for number, own in sub_agents.items()
    ]
    return _present(
        **_document(run, steps, session),
        final_metrics=_present(
            total_prompt_tokens=step.spend.input,
            total_completion_tokens=step.spend.output,
            total_cached_tokens=step.spend.cached,
            total_cost_usd=step.spend.usd if run.priced else None,
            total_steps=len(steps.all),
            extra=_present(
                reasoning_tokens=step.spend.reasoning,
                estimated_tokens=step.spend.estimated,
                fixed_prompt_tokens=fixed_prompt_tokens(journal, step) if run.started.agent else None,
            ),
        ),
        extra=_about(run, step),
        subagent_trajectories=embedded or None,
    )


def _document(run: Run, steps: "_Steps", session: str) -> Record:
    agent = run.started.agent
    return _present(
        schema_version=SCHEMA_VERSION,
        session_id=session,
        agent=_present(
            name=agent.name if agent else "rsitax-tui",
            version=(agent.version if agent else run.started.versions.get("rsitax-tui")) or "unknown",
            model_name=run.started.models["agent"].model,
            tool_definitions=steps.tools,
        ),
        notes="SIMULATED: a scripted backbone stood in for the model." if run.simulated else None,
        steps=steps.numbered(),
    )


def _about(run: Run, step: Step) -> Record:
    task, artifact, outcome = run.task(step.started.position or 1), run.artifact_of(step), step.outcome
    return {
        "run": run.id,
        "stream": run.stream,
        "method": run.method.name,
        "simulated": run.simulated,
        "position": task.position,
        "chain": task.chain,
        "task": task.name,
        "stage": step.started.stage,
        "category": step.category.value,
        "update": step.started.update,
        "artifact": artifact and artifact.id,
        "state": step.started.state and step.started.state.digest,
        "inherited": step.inherited,
        "ending": outcome.ending if outcome else "running" if step.running else "interrupted",
        "solved": outcome and outcome.solved,
        "reward": outcome and outcome.reward,
        "error": outcome and outcome.error,
    }


def _present(**fields: object) -> Record:
    return {name: value for name, value in fields.items() if value is not None}


class _Steps:
    def __init__(self, run: Run, step: Step) -> None:
        self.all: list[Record] = []
        self.tools: list[Tool] | None = None
        self._last_turn: Record | None = None
        self._references: list[tuple[Record, str]] = []
        self._run, self._step = run, step
        self._lengths: dict[int, int] = {}
        self._unanswered: dict[int, Record] = {}

    def refer_to(self, sub_agent: str) -> None:
        """Requests do not say which call began a sub-agent, so it goes under the turn before its first."""
        if self._last_turn:
            self._references.append((self._last_turn, sub_agent))

    def numbered(self) -> list[Record]:
        for fields, sub_agent in self._references:
            results = fields.setdefault("observation", {"results": []})["results"]
            results.append({"subagent_trajectory_ref": [{"trajectory_id": sub_agent}]})
        return [{"step_id": number, **fields} for number, fields in enumerate(self.all, start=1)]

    def add(self, turn: Turn) -> None:
        if turn.started is None:
            fields: Record = {"source": "agent", "message": "", "llm_call_count": 0}
        else:
            if not self._lengths or (turn.outside and not turn.aside):
                self.tools = turn.tools
            self._add_prompt(turn, turn.started)
            if turn.ended is None and self._step.running:
                return
            fields = self._unanswered[turn.call] = self._call(turn)
            self._last_turn = self._last_turn if turn.aside else fields
        if turn.commands:
            # Replaced by what the model was sent next, if it was sent anything.
            results = [{"content": printable(command.output)} for command in turn.commands]
            fields["observation"] = {"results": results}
        if typed := [command.text for command in turn.typed]:
            fields["extra"] = {**fields.get("extra", {}), "keystrokes": typed}
        fields["timestamp"] = timestamp(turn.at)
        self.all.append(fields)

    def _add_prompt(self, turn: Turn, started: CallStarted) -> None:
        messages = turn.prompt
        self._lengths[turn.call] = started.keep + len(messages)
        continues = started.base is not None and self._lengths.get(started.base) == started.keep
        if continues and messages and messages[0].get("role") == "assistant":
            messages = messages[1:]
            if (
                messages
                and started.purpose in ("agent", SUB_AGENT)
                and (asked := self._unanswered.pop(started.base or 0, None))
            ):
                asked["observation"] = {"results": _results(asked, messages)}
                return
        self.all += map(_context_step, messages)

    def _call(self, turn: Turn) -> Record:
        ended, usage, model = turn.ended, turn.usage, self._run.started.models["agent"]
        return _present(
            source="agent",
            model_name=usage.model or model.model,
            message=turn.said,
            reasoning_content=turn.reasoning or None,
            tool_calls=_tool_calls(turn) or None,
            llm_call_count=1,
            metrics=_present(
                prompt_tokens=usage.input,
                completion_tokens=usage.output,
                cached_tokens=usage.cached,
                cost_usd=spend_of(usage, model.price).usd if model.price or usage.usd is not None else None,
                extra={"reasoning_tokens": usage.reasoning, "estimated": usage.estimated},
            ),
            extra=_present(
                purpose=turn.purpose,
                finish_reason=ended.finish_reason if ended else "lost",
                error=ended and ended.error,
            ),
        )


def _tool_calls(turn: Turn) -> list[Record]:
    return [
        _present(
            tool_call_id=tool.id or f"call-{turn.call}-{number}",
            function_name=tool.name,
            arguments=tool.arguments or {},
            extra={"unparsed_arguments": tool.raw_arguments} if tool.arguments is None else None,
        )
        for number, tool in enumerate(turn.tool_calls, start=1)
    ]


def _results(asked: Record, messages: Sequence[Message]) -> list[Record]:
    calls = [call["tool_call_id"] for call in asked.get("tool_calls", ())]
    return [
        _present(
            source_call_id=message["tool_call_id"] if message.get("tool_call_id") in calls else None,
            content=text_of(message),
        )
        for message in messages
    ]


def _context_step(message: Message) -> Record:
    if message.get("role") == "assistant":
        return {
            "source": "agent",
            "message": text_of(message),
            "llm_call_count": 0,
            "is_copied_context": True,
        }
    return {"source": "system" if message.get("role") == "system" else "user", "message": text_of(message)}

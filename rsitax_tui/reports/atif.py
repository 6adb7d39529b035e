"""A rollout in Harbor's Agent Trajectory Interchange Format."""

import json
from collections.abc import Mapping, Sequence

from rsitax_tui.core.chat import Message, Usage, reasoning_of, text_of, tool_calls_of
from rsitax_tui.core.text import printable
from rsitax_tui.journal.events import CallStarted, TextId
from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.transcript import Turn, turns_of
from rsitax_tui.ledger.pricing import spend_of
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.steps import Step
from rsitax_tui.reports.records import Record, timestamp

SCHEMA_VERSION = "ATIF-v1.8"


def trajectory(journal: Journal, run: Run, step: Step) -> Record:
    """Every attempt at a call is an agent step, so that the steps' tokens add up to the rollout's."""
    turns = turns_of(journal.details(step.id, until=run.seq))
    texts = journal.texts(text for turn in turns for text in _text_ids(turn))
    steps = _Steps(run, step, texts)
    for turn in turns:
        steps.add(turn)
    if not steps.all:
        briefing = journal.message(step.started.briefing) if step.started.briefing else {}
        steps.all.append({"source": "user", "message": str(briefing.get("instruction", ""))})
    options = next((turn.started.options for turn in turns if turn.started), None)
    return _present(
        schema_version=SCHEMA_VERSION,
        session_id=f"{run.id}-{step.id}",
        agent=_present(
            name="rsitax-tui",
            version=run.started.versions.get("rsitax-tui", "unknown"),
            model_name=run.started.models["agent"].model,
            tool_definitions=journal.message(options).get("tools") if options else None,
        ),
        notes="SIMULATED: a scripted backbone stood in for the model." if run.simulated else None,
        steps=[{"step_id": number, **fields} for number, fields in enumerate(steps.all, start=1)],
        final_metrics=_present(
            total_prompt_tokens=step.spend.input,
            total_completion_tokens=step.spend.output,
            total_cached_tokens=step.spend.cached,
            total_cost_usd=step.spend.usd if run.priced else None,
            total_steps=len(steps.all),
            extra={"reasoning_tokens": step.spend.reasoning, "estimated_tokens": step.spend.estimated},
        ),
        extra=_about(run, step),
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


def _text_ids(turn: Turn) -> list[TextId]:
    reply = [turn.ended.reply] if turn.ended and turn.ended.reply else []
    typed = (text for command in turn.commands for text in (command.keystrokes, command.output))
    return [*(turn.started.add if turn.started else ()), *reply, *typed]


def _present(**fields: object) -> Record:
    return {name: value for name, value in fields.items() if value is not None}


class _Steps:
    def __init__(self, run: Run, step: Step, texts: Mapping[TextId, str]) -> None:
        self.all: list[Record] = []
        self._run, self._step, self._texts = run, step, texts
        self._lengths: dict[int, int] = {}
        self._unanswered: dict[int, Record] = {}

    def add(self, turn: Turn) -> None:
        if turn.started is None:
            fields: Record = {"source": "agent", "message": "", "llm_call_count": 0}
        else:
            self._add_prompt(turn.call, turn.started)
            if turn.ended is None and self._step.running:
                return
            fields = self._unanswered[turn.call] = self._call(turn, turn.started)
        if turn.commands:
            # Replaced by what the model was sent next, if it was sent anything.
            results = [{"content": printable(self._texts[command.output])} for command in turn.commands]
            typed = [self._texts[command.keystrokes] for command in turn.commands]
            fields["observation"] = {"results": results}
            fields["extra"] = {**fields.get("extra", {}), "keystrokes": typed}
        fields["timestamp"] = timestamp(turn.at)
        self.all.append(fields)

    def _add_prompt(self, call: int, started: CallStarted) -> None:
        messages: list[Message] = [json.loads(self._texts[text]) for text in started.add]
        self._lengths[call] = started.keep + len(messages)
        continues = started.base is not None and self._lengths.get(started.base) == started.keep
        if continues and messages and messages[0].get("role") == "assistant":
            messages = messages[1:]
            if (
                messages
                and started.purpose == "agent"
                and (asked := self._unanswered.pop(started.base or 0, None))
            ):
                asked["observation"] = {"results": _results(asked, messages)}
                return
        self.all += map(_context_step, messages)

    def _call(self, turn: Turn, started: CallStarted) -> Record:
        ended, model = turn.ended, self._run.started.models["agent"]
        reply: Message = json.loads(self._texts[ended.reply]) if ended and ended.reply else {}
        usage = ended.usage if ended else Usage(input=started.estimate, estimated=True)
        return _present(
            source="agent",
            model_name=model.model,
            message=text_of(reply),
            reasoning_content=reasoning_of(reply) or None,
            tool_calls=_tool_calls(reply, turn.call) or None,
            llm_call_count=1,
            metrics=_present(
                prompt_tokens=usage.input,
                completion_tokens=usage.output,
                cached_tokens=usage.cached,
                cost_usd=spend_of(usage, model.price).usd if model.price or usage.usd is not None else None,
                extra={"reasoning_tokens": usage.reasoning, "estimated": usage.estimated},
            ),
            extra=_present(
                purpose=started.purpose,
                finish_reason=ended.finish_reason if ended else "lost",
                error=ended and ended.error,
            ),
        )


def _tool_calls(reply: Message, call: int) -> list[Record]:
    return [
        _present(
            tool_call_id=tool.id or f"call-{call}-{number}",
            function_name=tool.name,
            arguments=tool.arguments or {},
            extra={"unparsed_arguments": tool.raw_arguments} if tool.arguments is None else None,
        )
        for number, tool in enumerate(tool_calls_of(reply), start=1)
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

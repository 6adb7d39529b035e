"""What `doctor --backbone` finds out from two small calls: a tool call, and the turn after it."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field

from rsitax_tui.backbones.catalog import describe_backbone, how_to_price
from rsitax_tui.backbones.opening import open_backbone
from rsitax_tui.backbones.protocol import (
    SIGNED_FIELDS,
    Backbone,
    Completion,
    PartialReply,
    ProviderError,
    Request,
)
from rsitax_tui.cli.messages import Check
from rsitax_tui.core.chat import BackboneInfo, Message, Tool, Usage, text_of, tool_calls_of
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import dollars
from rsitax_tui.core.settings import load_settings
from rsitax_tui.journal.events import Spend
from rsitax_tui.ledger.pricing import spend_of

# Room for a model that thinks first. Most use a small part of it.
_OUTPUT_TOKENS = 2048
_QUESTION: Message = {"role": "user", "content": "Call read_file on code.txt. Be brief."}
_TOOL: Tool = {
    "type": "function",
    "function": {
        "name": "read_file",
        "description": "Shows a file.",
        "parameters": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
    },
}
_TEXT_PROTOCOL = "The agent can write its commands as text instead, with --tool-protocol text."


@dataclass
class _Trial:
    backbone: Backbone
    replies: list[Completion] = field(default_factory=list)
    failure: ProviderError | None = None
    takes_tools: bool = True
    adjustments: list[str] = field(default_factory=list)
    partial: PartialReply = field(default_factory=PartialReply)

    async def run(self) -> None:
        self.takes_tools = self.backbone.info.native_tools
        try:
            first = await self._ask([_QUESTION])
            results = [
                {"role": "tool", "tool_call_id": call.id, "content": "7431"} for call in tool_calls_of(first)
            ]
            said = first if results else first | {"content": text_of(first) or "(no reply)"}
            # A user's message after a tool's is what the agent sends, and what some servers reject.
            await self._ask([_QUESTION, said, *results, {"role": "user", "content": "Now say only: done."}])
        except ProviderError as error:
            self.failure = error

    async def _ask(self, messages: list[Message]) -> Message:
        while True:
            tools = [_TOOL] if self.takes_tools else []
            request = Request(messages, tools, max_output_tokens=_OUTPUT_TOKENS, partial=self.partial)
            try:
                self.replies.append(await self.backbone.complete(request))
                return self.replies[-1].message
            except ProviderError as error:
                if error.fault == "adjusted":
                    self.adjustments.append(str(error))
                elif error.fault == "tools_unsupported" and self.takes_tools:
                    self.takes_tools = False
                else:
                    raise


def model_checks(name: str, api_base: str | None) -> Iterator[Check]:
    """Raises InputError for a name or an address that cannot be right."""
    if api_base and not api_base.lower().startswith(("http://", "https://")):
        raise InputError("--api-base must start with http:// or https://.")
    summary = describe_backbone(name, load_settings(), api_base)
    if summary.simulated:
        yield Check(summary.name, True, "It calls no model, so there is nothing to test.")
        return
    if summary.needs:
        yield Check("key", False, f"For {summary.name}, {summary.needs}.", essential=True)
        return
    trial = asyncio.run(_tried(name, api_base))
    if not trial.replies:
        assert trial.failure
        subject = "key" if trial.failure.fault in ("auth", "quota") else "first call"
        yield Check(subject, False, str(trial.failure), essential=True)
        return
    info = trial.backbone.info
    usages = [reply.usage for reply in trial.replies if reply.usage]
    yield Check("key", True, f"{info.model} answered.")
    yield _tools(trial)
    yield _second_turn(trial)
    yield from (Check("request", True, text) for text in trial.adjustments)
    is_streamed = bool(trial.partial.joined())
    yield Check(
        "streaming", is_streamed, "Replies arrive in pieces." if is_streamed else "Replies arrive whole."
    )
    yield _usage(trial, usages)
    yield _caching(info, usages)
    yield _price(info, usages)


async def _tried(name: str, api_base: str | None) -> _Trial:
    settings = load_settings()
    trial = _Trial(
        await open_backbone(name, api_base=api_base, tool_protocol="auto", settings=settings, scripts={})
    )
    await trial.run()
    return trial


def _tools(trial: _Trial) -> Check:
    first = trial.replies[0]
    if not trial.takes_tools:
        return Check("tools", False, "It has no function calling, so the agent writes its commands as text.")
    if any(call.name == "read_file" and call.arguments for call in tool_calls_of(first.message)):
        return Check("tools", True, f"It called the tool. {first.warning if first.usage else ''}")
    if first.finish_reason == "length":
        return Check("tools", None, f"It had called no tool after {_OUTPUT_TOKENS:,} tokens.")
    return Check("tools", False, f"It answered '{text_of(first.message)[:80]}' instead. {_TEXT_PROTOCOL}")


def _second_turn(trial: _Trial) -> Check:
    if trial.failure:
        return Check("second turn", False, str(trial.failure), essential=True)
    message, subject = trial.replies[0].message, "reasoning passed back"
    if not any(message.get(name) for name in ("reasoning_content", *SIGNED_FIELDS)):
        return Check(subject, True, "It showed no reasoning, and the second turn worked.")
    if any("reasoning" in text or "signature" in text for text in trial.adjustments):
        return Check(subject, False, "The server rejects it, so it is left out. The second turn then worked.")
    return Check(subject, True, "The second turn held its reasoning, and was accepted.")


def _usage(trial: _Trial, usages: list[Usage]) -> Check:
    # A server that streams no usage is asked for whole replies from then on, so the last reply decides.
    last = trial.replies[-1]
    if last.usage is None or last.usage.estimated:
        return Check(
            "usage", False, last.warning or "It is missing or incomplete, so counts will be estimates."
        )
    given, output = sum(usage.input for usage in usages), sum(usage.output for usage in usages)
    return Check("usage", True, f"The provider reported {given:,} tokens in and {output:,} out.")


def _caching(info: BackboneInfo, usages: list[Usage]) -> Check:
    if cached := sum(usage.cached for usage in usages):
        return Check("caching", True, f"{cached:,} input tokens were read from the cache.")
    later = "A run shows the hit rate" + (", and warns if it stays near zero." if info.caches else ".")
    return Check("caching", None, f"None was reported, but most providers cache only longer prompts. {later}")


def _price(info: BackboneInfo, usages: list[Usage]) -> Check:
    cost = dollars(sum((spend_of(usage, info.price) for usage in usages), Spend()).usd)
    if usages and all(usage.usd is not None for usage in usages):
        return Check("price", True, f"The provider reports the cost of each call. This test cost {cost}.")
    if (price := info.price) is None:
        return Check("price", False, f"Unknown, so --max-usd cannot work. {how_to_price(info.name)}")
    rates = [f"${price.input:g} in and ${price.output:g} out per million tokens"]
    rates += [f"more above {tier.above:,} tokens of input" for tier in price.tiers[:1]]
    rates += ["less off-peak"] if price.off_peak else []
    return Check("price", True, ", ".join(rates) + (f". This test cost {cost}." if usages else "."))

"""One tool-less call that survives a small context."""

from rsitax_tui.core.chat import ContextOverflow
from rsitax_tui.methods.interface import Conversation, Lab, Reply
from rsitax_tui.methods.toolkit.fitting import COUNTING_MARGIN, Draft, drafts_within, input_room

_LEAST_OUTPUT_TOKENS = 1_024


async def ask_fitted(
    lab: Lab,
    conversation: Conversation,
    draft: Draft,
    *,
    temperature: float | None = None,
    squeeze_output: bool = False,
    output_tokens: int | None = None,
) -> Reply | None:
    """None if no cut makes the prompt fit. With `squeeze_output`, the reply's room gives way first."""
    room = input_room(lab)
    if squeeze_output:
        room = max(room, int((lab.context_tokens - _LEAST_OUTPUT_TOKENS) / COUNTING_MARGIN))
    for prompt in drafts_within(room, draft, lab):
        max_output_tokens = output_tokens
        if squeeze_output and not output_tokens:
            left = lab.context_tokens - int(lab.count_tokens(prompt) * COUNTING_MARGIN)
            max_output_tokens = left if left < lab.output_tokens else None
        try:
            return await conversation.ask(
                prompt, temperature=temperature, max_output_tokens=max_output_tokens
            )
        except ContextOverflow:
            continue
    return None


def plain_text(reply: Reply | None) -> str:
    """Empty for a reply that asked for a tool which it was never offered."""
    return "" if reply is None or reply.tool_calls else reply.text.strip()

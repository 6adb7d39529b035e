"""Tells from the usage that a provider reports whether it cut a prompt, or does not cache."""

from rsitax_tui.backbones.protocol import Request
from rsitax_tui.backbones.tokens import count_messages
from rsitax_tui.core.chat import Usage
from rsitax_tui.journal.events import CallStarted, ModelSlot, Spend
from rsitax_tui.ledger.pricing import spend_of

# Tokenizers differ, but not by this much.
_TRUNCATION_RATIO, _TRUNCATION_TOKENS = 0.5, 3000
# No provider caches a short prompt, and a few misses mean nothing.
_SHORTEST_CACHED_TOKENS, _REPEATS_BEFORE_WARNING, _LOW_CACHE_RATE = 5000, 10, 0.05

TRUNCATED = (
    "{name} counted under half of the input that it was sent, so it probably "
    "truncated the prompt. The lower token count is no saving. Check the model's context size."
)
CACHE_MISSED = (
    "Almost none of the input to {name} is read from the provider's cache, although each request repeats the "
    "one before it. Long tasks cost several times more this way. Check any proxy that stands in between."
)


def was_truncated(usage: Usage, estimate: int) -> bool:
    return usage.input < min(estimate * _TRUNCATION_RATIO, estimate - _TRUNCATION_TOKENS)


class CacheWatch:
    """Adds up the calls that repeat a long start, which a provider should read from its cache."""

    def __init__(self) -> None:
        self._repeats: dict[ModelSlot, Spend] = {}

    def keeps_missing(self, request: Request, started: CallStarted, usage: Usage) -> bool:
        """Takes note of a call. True if it ends a batch of repeats of which almost nothing was cached."""
        if usage.estimated or not started.keep:
            return False
        if started.estimate - count_messages(request.messages[started.keep :]) < _SHORTEST_CACHED_TOKENS:
            return False
        seen = self._repeats.pop(started.model, Spend()) + spend_of(usage, None)
        if seen.calls < _REPEATS_BEFORE_WARNING:
            self._repeats[started.model] = seen
            return False
        return seen.cached < _LOW_CACHE_RATE * seen.input

"""From a call's tokens to its dollars."""

from rsitax_tui.core.chat import Price, Usage
from rsitax_tui.journal.events import Spend


def spend_of(usage: Usage, price: Price | None) -> Spend:
    """One attempt. Cached and reasoning tokens are parts of input and output, and are not added again."""
    usd = usage.usd
    if usd is None and price:
        usd = price.usd_for(usage)
    return Spend(
        input=usage.input,
        output=usage.output,
        cached=usage.cached,
        reasoning=usage.reasoning,
        estimated=usage.total if usage.estimated else 0,
        unpriced=usage.total if usd is None else 0,
        calls=1,
        usd=usd or 0.0,
    )

"""From a call's tokens to its dollars."""

from rsitax_tui.core.chat import Price, Rates, Usage
from rsitax_tui.journal.events import Spend


def spend_of(usage: Usage, price: Price | None) -> Spend:
    """One attempt. Cached and reasoning tokens are parts of input and output, and are not added again."""
    usd = usage.usd
    if usd is None and price:
        usd = _usd(usage, price.rates_for(usage))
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


def _usd(usage: Usage, price: Rates) -> float:
    read = min(usage.cached, usage.input)
    written = min(usage.cache_written, usage.input - read)
    written_long = min(usage.cache_written_long, written)
    per_million = (
        (usage.input - read - written) * price.input
        + read * (price.input if price.cached is None else price.cached)
        + (written - written_long) * (price.input if price.cache_write is None else price.cache_write)
        + written_long * (2 * price.input if price.cache_write_long is None else price.cache_write_long)
        + usage.output * price.output
    )
    return per_million / 1e6

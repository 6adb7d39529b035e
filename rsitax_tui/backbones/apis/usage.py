"""Reads the token counts and the charges that a provider reports with its reply."""

from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass

from rsitax_tui.backbones.protocol import Json, at
from rsitax_tui.core.chat import Usage

_MOST_TOKENS = 10**9


@dataclass(frozen=True)
class UsageFields:
    """Where an API has each figure. Several paths are other names for one figure, and are never added."""

    input: tuple[str, ...] = ()
    """Counts that include what was read from the cache or written to it."""
    fresh_input: tuple[str, ...] = ()
    """Counts that leave that out."""
    output: tuple[str, ...] = ()
    answer: tuple[str, ...] = ()
    """Counts of the output that leave out the reasoning."""
    total: tuple[str, ...] = ()
    cached: tuple[str, ...] = ()
    cache_written: tuple[str, ...] = ()
    cache_written_long: tuple[str, ...] = ()
    reasoning: tuple[str, ...] = ()

    def __or__(self, other: "UsageFields") -> "UsageFields":
        pairs = zip(astuple(self), astuple(other), strict=True)
        return UsageFields(*(tuple(dict.fromkeys(ours + theirs)) for ours, theirs in pairs))

    def read(self, reply: Json, estimate: Callable[[], Usage], *, has_output: bool = True) -> Usage | None:
        """The provider's own figures. `estimate` fills in a missing half, and the result is then marked."""

        def count(paths: Iterable[str]) -> int | None:
            return next((int(found) for path in paths if (found := number_at(reply, path)) is not None), None)

        def part(paths: Iterable[str]) -> int:
            return max((count([path]) or 0 for path in paths), default=0)

        given, total = count(self.input), count(self.total)
        output = count(self.output + self.answer) if has_output else 0
        cached, written, reasoning = part(self.cached), part(self.cache_written), part(self.reasoning)
        if given is None and (fresh := count(self.fresh_input)) is not None:
            given = fresh + cached + written
        if not given and total and output is not None:
            given = max(total - output, 0)
        if not (given or output or total):
            return None
        estimated = not given or (output is None and not total)
        given = given or min(max(estimate().input, cached + written), total or _MOST_TOKENS)
        if output is None and not total:
            output = max(estimate().output, reasoning)
        # Some servers count reasoning beside the output, which their total shows.
        output = max(output or 0, (total or 0) - given) if has_output else 0
        if not total and not estimated and (reasoning > output or count(self.answer) is not None):
            output += reasoning
        cached = min(cached, given)
        written = min(written, given - cached)
        return Usage(
            input=given,
            output=output,
            cached=cached,
            cache_written=written,
            cache_written_long=min(part(self.cache_written_long), written),
            reasoning=min(reasoning, output),
            estimated=estimated,
            usd=_reported_usd(reply),
        )


@dataclass(frozen=True)
class Charges:
    """What a reply says about its price, beyond its token counts."""

    tier: str = ""
    """The provider's word for the service tier."""
    region: str = ""
    searches: int = 0
    other_tools: bool = False
    """The provider ran a tool whose price is not known here."""
    calls: tuple[Usage, ...] = ()
    """The model calls behind the reply, if the provider made several. Each is priced by itself."""


def number_at(reply: Json, path: str, most: int = _MOST_TOKENS) -> float | None:
    found = at(reply, path)
    is_number = isinstance(found, int | float) and not isinstance(found, bool)
    return float(found) if is_number and 0 <= found < most else None


def _reported_usd(reply: Json) -> float | None:
    if ticks := number_at(reply, "usage.cost_in_usd_ticks", most=10**15):  # xAI
        return ticks / 1e10
    cost = number_at(reply, "usage.cost")
    is_byok = at(reply, "usage.is_byok")
    # With the user's own key at OpenRouter, `cost` is only OpenRouter's fee.
    if cost is not None and is_byok:
        return cost + (number_at(reply, "usage.cost_details.upstream_inference_cost") or 0)
    # Proxies write 0 for a price that they do not know. OpenRouter's 0 is a free model.
    return cost if cost or is_byok is False else None

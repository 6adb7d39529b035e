"""What a logged call would cost at list prices, and how many tokens a text takes with its model."""

import re
from datetime import UTC, datetime
from functools import cache

from rsitax_tui.backbones.catalog import is_free, presets, price_set_for
from rsitax_tui.backbones.endpoints import listed_price, named_entry
from rsitax_tui.core.chat import BackboneInfo, Price, Rates, Usage
from rsitax_tui.core.settings import Settings
from rsitax_tui.usage.log import Call

_NEWER_CLAUDE = re.compile(r"claude-[a-z]+-(?:[5-9]|4[-.][7-9])(?!\d)")


class Prices:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._known: dict[str, Price | None] = {}

    def of(self, call: Call) -> tuple[Usage, Price | None]:
        """The agent's own figure stands in only where no price is known."""
        price = self._price(call.model)
        if price and price.tiers and call.requests > 1:
            # A sum of calls is no long call, and has the rates of its mean.
            rates = price.rates_for(Usage(input=(call.tokens - call.output) // call.requests))
            price = price.model_copy(
                update={"tiers": (), **rates.model_dump(include=set(Rates.model_fields))}
            )
        # pi logs a negative cost for a router whose price varies.
        logged = call.usd if call.usd and call.usd > 0 else None
        hours = price.off_peak if price else None
        usage = Usage(
            input=call.tokens - call.output,
            output=call.output,
            cached=call.cached,
            cache_written=call.cache_written,
            cache_written_long=call.cache_written_long,
            reasoning=min(call.reasoning, call.output),
            usd=None if price else logged,
            off_peak=bool(hours and hours.covers(datetime.fromtimestamp(call.time, UTC))),
        )
        return _surcharged(call, usage, price) if call.tier or call.region else usage, price

    def band_of(self, call: Call) -> int | None:
        """Calls of one model and band cost as much together as apart. None if it must be priced alone."""
        price = self._price(call.model)
        if price is None or price.off_peak or call.tier or call.region:
            return None
        return sum(call.tokens - call.output > tier.above for tier in price.tiers) if price.tiers else 0

    def _price(self, model: str) -> Price | None:
        if model not in self._known:
            self._known[model] = self._look_up(model)
        return self._known[model]

    def _look_up(self, model: str) -> Price | None:
        """The provider in a log may be a plan or a proxy, so the model's bare name is tried too."""
        parts = model.split("/")
        names = ["/".join(parts[start:]) for start in range(len(parts))]
        if price := price_set_for(self._settings, *names):
            return price
        if is_free(model, None):
            return Price(input=0, output=0)
        for preset in presets(self._settings).values():
            if preset.price and preset.model.rpartition("/")[2] == parts[-1]:
                return preset.price
        if parts[-1].startswith("claude"):
            names.append(parts[-1].replace(".", "-"))
        return next(filter(None, (listed_price(named_entry(name)) for name in names)), None)


def _surcharged(call: Call, usage: Usage, price: Price | None) -> Usage:
    # Few logs have such a call, and the others need not wait for this import.
    from rsitax_tui.backbones.apis.usage import Charges
    from rsitax_tui.backbones.billing import Bill

    info = BackboneInfo(name=call.model, model=call.model)
    return Bill(info, price, "", Charges(tier=call.tier, region=call.region), lambda _: None).applied_to(
        usage
    )


@cache
def bytes_per_token(model: str) -> float:
    """Claude's tokenizers are not public, so these are medians over skills that entered logged requests."""
    if "claude" not in model:
        return 4.0
    return 2.8 if _NEWER_CLAUDE.search(model) else 3.5

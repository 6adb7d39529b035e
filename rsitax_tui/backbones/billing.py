"""Prices a call that was not charged at the run's own rates, while its reply is still at hand."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from rsitax_tui.backbones.apis.usage import Charges
from rsitax_tui.backbones.endpoints import listed_price, table_entry
from rsitax_tui.backbones.protocol import Json, at
from rsitax_tui.core.chat import BackboneInfo, Price, Usage

# How litellm's table names the tiers that have rates of their own. OpenAI has two words for one of them.
_TIERS = {"flex": "flex", "priority": "priority", "fast": "priority", "ultrafast": "ultrafast"}
_REGIONAL_HOST = re.compile(r"(\w+)\.api\.openai\.com")
# For a model that is newer than the table. Anthropic and OpenAI charge these for all of theirs.
_REGION_FACTORS = {"us": 1.1, "eu": 1.1}
_USD_A_SEARCH = 0.01


@dataclass(frozen=True)
class Bill:
    """One call to `info`'s model at `host`, whose usual rates are `price`."""

    info: BackboneInfo
    price: Price | None
    host: str
    charges: Charges
    other_model: Callable[[str], BackboneInfo | None]

    def applied_to(self, usage: Usage) -> Usage:
        """The usage with its cost, unless the provider said that, or the usual rates give it."""
        if usage.usd is not None or self.price is None:
            return usage
        entry = table_entry(self.info.model)
        usd = sum(self._usd_of(call, self.price) for call in self.charges.calls or [usage])
        usd += self.charges.searches * (
            at(entry, "search_context_cost_per_query.search_context_size_medium") or _USD_A_SEARCH
        )
        return usage if usd == self.price.usd_for(usage) else usage.model_copy(update={"usd": usd})

    def gaps(self) -> Iterator[str]:
        """What the provider will charge for at rates that are not known here."""
        if self.charges.other_tools:
            yield "a tool that it ran, other than a web search"
        if self.price and self._tier_factor(table_entry(self.info.model), Usage(input=1)) is None:
            yield f"the service tier '{self.charges.tier}'"
        for call in self.charges.calls:
            if call.model and not self.other_model(call.model):
                yield f"calls to {call.model}"

    def _usd_of(self, call: Usage, price: Price) -> float:
        info, other = self.info, self.other_model(call.model) if call.model else None
        if other and other.price and other.model != info.model:
            info, price = other, other.price
        entry = table_entry(info.model)
        return price.usd_for(call) * (self._tier_factor(entry, call) or 1) * self._region_factor(entry)

    def _tier_factor(self, entry: Json, call: Usage) -> float | None:
        """A factor, so that it also holds for a price of the user's. None if the table lacks the tier."""
        if not (tier := _TIERS.get(self.charges.tier)):
            return 1
        if factor := at(entry, f"provider_specific_entry.{self.charges.tier}"):
            return float(factor)
        suffix = f"_{tier}"
        in_tier = {key.removesuffix(suffix): rate for key, rate in entry.items() if key.endswith(suffix)}
        usual, served = listed_price(entry), listed_price(entry | in_tier)
        if not (in_tier and usual and served):
            return None
        return served.usd_for(call) / usual.usd_for(call) if usual.usd_for(call) else 1

    def _region_factor(self, entry: Json) -> float:
        region = found[1] if (found := _REGIONAL_HOST.fullmatch(self.host)) else self.charges.region
        if not entry:
            return _REGION_FACTORS.get(region, 1)
        anthropics = at(entry, f"provider_specific_entry.{region}")
        return float(anthropics or entry.get(f"regional_processing_uplift_multiplier_{region}") or 1)

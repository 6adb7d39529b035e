"""The paper's four settings, as comparisons. They are cited figures, not runs."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

from rsitax_tui.core.categories import Category
from rsitax_tui.ledger.comparison import Comparison, Lane, with_frontier
from rsitax_tui.ledger.scores import Score

CITATION = 'Zhang, Li and Wang, "The RSI Tax", arXiv:2611.13524'


@cache
def paper_settings() -> tuple[Comparison, ...]:
    data = tomllib.loads(files("rsitax_tui.ledger").joinpath("paper.toml").read_text(encoding="utf-8"))
    return tuple(
        Comparison(
            title=f"{setting['stream']} · {setting['backbone']}",
            lanes=with_frontier(
                [_lane(method, setting["tasks"], data["all_settings"]) for method in setting["methods"]]
            ),
            baseline=0,
            shared_tasks=setting["tasks"],
            citation=CITATION,
        )
        for setting in data["setting"]
    )


def _lane(method: dict[str, Any], tasks: int, all_settings: dict[str, dict[str, int]]) -> Lane:
    tokens = {category: method.get(category, 0) for category in Category}
    if sums := all_settings.get(method["name"]):
        tokens |= _apportioned(method["tax"], sums)
    score = Score(tasks, method["solved"], tokens, unsplit=method.get("unsplit", 0), pooled=bool(sums))
    return Lane(method["label"], method["name"], score, score, tasks)


def _apportioned(tax: int, sums: dict[str, int]) -> dict[Category, int]:
    """`tax` in the proportions of `sums`. Verification, the largest part, takes up the rounding."""
    parts = {Category(name): tax * tokens // sum(sums.values()) for name, tokens in sums.items()}
    parts[Category.VERIFY] += tax - sum(parts.values())
    return parts

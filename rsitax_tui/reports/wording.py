"""How the ledger's figures are written. This is the one place that marks an estimate with `~`."""

from collections.abc import Callable

from rsitax_tui.core.categories import Category
from rsitax_tui.core.figures import UNDEFINED, dollars, percent, short_count
from rsitax_tui.journal.events import Spend
from rsitax_tui.ledger.inference import Spread
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import Score
from rsitax_tui.ledger.steps import Tally

ESTIMATED_NOTE = "~ marks a figure that is partly estimated, since no provider reported it."


def about(figure: str, estimated: object) -> str:
    """Words such as "price unknown" are no figure, and get no mark."""
    return f"~{figure}" if estimated and any(map(str.isdigit, figure)) else figure


def readable(name: str) -> str:
    """Of a stage or a fact. EvoSkill's frontier is renamed, since here that word is for the best runs."""
    return name.replace("frontier_refresh", "shortlist_refresh").replace("_", " ")


def tokens(spend: Spend | Tally) -> str:
    return about(short_count(spend.tokens), spend.estimated)


def exact_tokens(spend: Spend | Tally) -> str:
    return about(f"{spend.tokens:,}", spend.estimated)


def cost(spend: Spend) -> str:
    return UNDEFINED if spend.unpriced else about(dollars(spend.usd), spend.estimated)


def share(part: Tally, whole: Tally) -> str:
    return about(percent(part.share_of(whole)), part.estimated or whole.estimated)


def share_of_tax(score: Score, category: Category) -> str:
    """Empty where there is no such share."""
    fraction = score.share_of_tax(category)
    return "" if fraction is None else about(percent(fraction), score.estimated and fraction)


def verification(score: Score) -> str:
    """Such as "verify 78% of tax". Empty for a run that has verified nothing."""
    return f"verify {share_of_tax(score, Category.VERIFY)} of tax" if score.tokens[Category.VERIFY] else ""


def tax_rate(run: Run) -> str:
    return about(percent(run.tax_rate), run.spend.estimated and run.tax_rate)


def signed(value: float, write: Callable[[float], str] = short_count, estimated: object = False) -> str:
    """A difference: +4, −1.2k. One that rounds to nothing has no sign."""
    # Two equal bills can differ in a float's last digits.
    size = write(round(abs(value), 10))
    return about(size if size == write(0) else ("+" if value > 0 else "−") + size, estimated)


def points(fraction: float) -> str:
    """Percentage points."""
    return f"{fraction * 100:,.1f}"


def mean_and_deviation(
    spread: Spread | None, write: Callable[[float], str], estimated: object = False
) -> str:
    if spread is None:
        return UNDEFINED
    return about(write(spread.mean), estimated) + (f" ± {write(spread.sd)}" if spread.sd else "")


def mean_difference(spread: Spread | None, unit: str = "", estimated: object = False) -> str:
    if spread is None:
        return UNDEFINED
    return (
        signed(spread.mean, points, estimated)
        + unit
        + ("" if spread.sd is None else f" ± {points(spread.sd)}")
    )

"""The columns of a score and of a run, and which of them each table and screen shows."""

from collections.abc import Callable
from datetime import UTC, datetime

from rsitax_tui.core.categories import Category
from rsitax_tui.core.figures import UNDEFINED, dollars, percent, short_count
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import Score, whole_score
from rsitax_tui.ledger.use import split_by_use
from rsitax_tui.reports.columns import Column, Columns, Record, attributes
from rsitax_tui.reports.wording import about, share_of_tax


def timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")


def progress(run: Run) -> str:
    return run.status if run.status == "finished" else f"{run.status} at {run.done}/{len(run.tasks)}"


def _figure(
    key: str, header: str, value: Callable[[Score], float | None], unit: Callable[[float], str]
) -> Column[Score]:
    """A figure of spend, which is marked where it rests on estimated tokens."""

    def written(score: Score) -> str:
        amount = value(score)
        return UNDEFINED if amount is None else about(unit(amount), score.estimated and amount)

    return Column(key, header, value, written)


def _interval(score: Score) -> str:
    return f"({score.interval[0] * 100:.0f}–{score.interval[1] * 100:.0f})" if score.interval else ""


def _verify_share(score: Score) -> str:
    if not score.tokens[Category.VERIFY]:
        return ""
    return share_of_tax(score, Category.VERIFY) + ("*" if score.pooled else "")


def _tokens(run: Run) -> Record:
    split, total = split_by_use(run), run.spend.total
    return {
        **{category.value: spend.tokens for category, spend in run.spend.by_category.items()},
        "tax": run.spend.tax.tokens,
        "total": total.tokens,
        "unused": split.unused.tokens,
        "pending": split.pending.tokens,
        "estimated": total.estimated,
        "inherited": run.inherited.tokens,
    }


SCORE = Columns[Score](
    Column("solved", "solved>", lambda score: score.solved, lambda score: f"{score.solved}/{score.tasks}"),
    Column("accuracy", "accuracy>", lambda score: score.accuracy, lambda score: percent(score.accuracy)),
    Column("interval", format=_interval),
    Column("likely", "accuracy (95%)>", format=lambda score: f"{percent(score.accuracy)} {_interval(score)}"),
    _figure("task", "work>", lambda score: score.task_tokens, short_count),
    _figure("tax", "tax>", lambda score: score.tax_tokens, short_count),
    _figure("total", "tokens>", lambda score: score.total, short_count),
    _figure("tax_rate", "tax>", lambda score: score.tax_rate, percent),
    _figure("usd", "dollars>", lambda score: score.usd, dollars),
    Column("verify_share", "verify>", lambda score: score.share_of_tax(Category.VERIFY), _verify_share),
)
_SCORED = SCORE.of(whole_score)

RUN = Columns[Run](
    *attributes("id"),
    Column("path", value=lambda run: str(run.path)),
    Column("status", "status", lambda run: run.status, progress),
    Column(
        "started",
        "started",
        lambda run: timestamp(run.started_at),
        lambda run: datetime.fromtimestamp(run.started_at).strftime("%Y-%m-%d %H:%M"),
    ),
    *attributes("stream"),
    Column(
        "backbone",
        "backbone",
        lambda run: run.backbone,
        lambda run: "SIMULATED" if run.simulated else run.solver,
    ),
    *attributes("agent"),
    Column(
        "method",
        "method",
        lambda run: run.method.name,
        lambda run: f"{run.label} (fork)" if run.fork else run.label,
    ),
    *attributes("simulated"),
    Column("seed", value=lambda run: run.spec.seed),
    Column("planned", value=lambda run: len(run.tasks)),
    *attributes("scored"),
    *_SCORED.choose("solved", "accuracy", "tax_rate"),
    Column(
        "usd",
        "dollars>",
        lambda run: run.usd,
        lambda run: "" if run.usd is None else _SCORED["usd"].text(run),
    ),
    Column("tokens", "tokens>", _tokens, _SCORED["total"].format),
    Column("abandoned_tokens", value=lambda run: run.spend.abandoned.tokens),
    *attributes("name"),
    _SCORED["verify_share"],
)

IN_LISTING = RUN.choose(
    "id", "name", "started", "method", "stream", "backbone", "solved", "tokens", "tax_rate", "usd", "status"
)
IN_COMPARISON = SCORE.choose("solved", "likely", "task", "tax", "total", "tax_rate", "usd").headed(
    total="total>", tax_rate="rate>"
)
IN_LIBRARY = SCORE.choose("solved", "total", "usd", "tax_rate").headed(usd="cost>")
IN_LANES = SCORE.choose("total", "usd", "tax_rate", "verify_share").headed(usd="cost>")

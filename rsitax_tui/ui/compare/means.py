"""A sweep in one table: each method against the baseline, averaged over the settings."""

from collections.abc import Sequence

from textual.content import Content

from rsitax_tui.ledger.comparison import Lane
from rsitax_tui.ledger.inference import Spread
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.study import studies
from rsitax_tui.ui.widgets.text import MUTED, Piece, cell, label


def means(runs: Sequence[Run], lane: Lane, baseline: Lane, width: int, height: int) -> Sequence[Content]:
    study = next((study for study in studies(runs) if study.simulated == lane.simulated), None)
    if study is None:
        return [Content(), Content.styled("  Waiting for finished runs.", MUTED)]
    reference = baseline.label if baseline.label in study.cells else next(iter(study.cells))
    header = _line(width, label(f"against {reference}"), "settings", "accuracy, points", "tokens saved, %")
    lines = [header.stylize(MUTED)]
    for method in study.cells:
        if method != reference:
            mean, about = study.means(method, reference), "~" * study.estimated(method)
            saving = about + _hundredths(mean.token_saving)
            lines.append(
                _line(
                    width, label(method, "bold"), f"{mean.settings}", _hundredths(mean.accuracy_gain), saving
                )
            )
    return lines


def _line(width: int, name: Piece, settings: str, accuracy: str, saving: str) -> Content:
    figures = (cell(text, room, right=True) for text, room in ((settings, 9), (accuracy, 18), (saving, 17)))
    return Content.assemble(" ", cell(name, min(width - 46, 32)), *figures)


def _hundredths(spread: Spread | None) -> str:
    if spread is None:
        return "—"
    deviation = "" if spread.sd is None else f" ± {100 * spread.sd:.1f}"
    return f"{100 * spread.mean:+.1f}{deviation}".replace("-", "−")

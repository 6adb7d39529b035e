"""The text in the launcher's panes."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import PurePath

from textual.content import Content

from rsitax_tui.agent.outside.catalog import AgentSummary
from rsitax_tui.backbones.catalog import BackboneSummary
from rsitax_tui.core.categories import TAX_CATEGORIES
from rsitax_tui.core.figures import counted
from rsitax_tui.core.method_names import FULL_NAMES
from rsitax_tui.core.spec import KIRA
from rsitax_tui.methods.registry import MethodSummary
from rsitax_tui.streams.catalog import StreamSummary
from rsitax_tui.ui.budget import price_text, spelled
from rsitax_tui.ui.launcher.catalog import Catalog
from rsitax_tui.ui.launcher.draft import OPTIONS, Draft
from rsitax_tui.ui.symbols import glyph, tick
from rsitax_tui.ui.widgets.rows import Row
from rsitax_tui.ui.widgets.text import GOOD, MUTED, WARNING, Piece, cell, joined, label, spread

OTHER = ""
"""The key of the row that asks for one that is not listed."""


def stream_rows(catalog: Catalog, draft: Draft) -> list[Row]:
    rows = [
        _choice(
            name,
            stream.name,
            name == draft.stream,
            (counted(stream.tasks, "task"), MUTED) if stream.ready else ("not fetched", WARNING),
        )
        for name, stream in catalog.streams.items()
    ]
    return [*rows, _other("a folder or stream.toml…")]


def agent_rows(catalog: Catalog, draft: Draft, *, narrow: bool) -> list[Row]:
    rows = []
    for source, agent in catalog.agents.items():
        note = "" if narrow else _presence(source, agent)
        rows.append(_choice(source, agent.name if agent else source, source == draft.agent, note))
    return [*rows, _other("your own .toml…")]


def _presence(source: str, agent: AgentSummary | None) -> Piece:
    if agent is None:
        return "built in" if source == KIRA else "", MUTED
    if agent.problem:
        return ("cannot run", WARNING) if agent.installed else ("missing", MUTED)
    return "installed", GOOD


def backbone_rows(catalog: Catalog, draft: Draft) -> list[Row]:
    rows = [
        _choice(name, name, name == draft.backbone, _readiness(each))
        for name, each in catalog.backbones.items()
    ]
    return [*rows, _other("any model id…")]


def method_rows(catalog: Catalog, draft: Draft) -> list[Row]:
    def line(name: str, method: MethodSummary, width: int) -> Content:
        marked = name in draft.methods
        pays = Content(" ").join(
            glyph(c) if c in catalog.pays_for[name] else Content(" ") for c in TAX_CATEGORIES
        )
        title = tick(marked) + label(method.label, "bold" if marked else "")
        if (full := FULL_NAMES.get(name)) and title.cell_length + len(full) < _name_width(width):
            title += Content.styled(f" {full}", MUTED)
        if name == draft.own_files_method:
            title += Content(" ") + label(PurePath(draft.options.get("state", "")).name, "$primary")
        return method_columns(width, title, label(method.learns, MUTED), pays)

    rows = [Row(partial(line, name, method), name) for name, method in catalog.methods.items()]
    return [*rows, _other("your own file.py:Class…", indent=4)]


def method_columns(
    width: int, name: Piece = "", learns: Piece = "learns", pays: Piece = "pays for"
) -> Content:
    return Content.assemble(cell(name, _name_width(width)), " ", cell(learns, 10), pays)


def _name_width(width: int) -> int:
    return min(width - 19, 40)


def _choice(key: str, name: str, chosen: bool, note: Piece) -> Row:
    mark = Content.styled("● ", "$primary") if chosen else Content.styled("○ ", MUTED)
    return Row(partial(spread, mark + label(name, "bold" if chosen else ""), note), key)


def _other(text: str, indent: int = 2) -> Row:
    return Row(lambda width: Content.styled("+".center(indent - 1) + f" {text}", MUTED), OTHER)


def _readiness(backbone: BackboneSummary) -> Piece:
    if not backbone.ready:
        return "needs key", WARNING
    return ("ready, paid" if backbone.paid else "ready, free"), GOOD


def about_stream(stream: StreamSummary) -> Content:
    count = len(stream.chains)
    chains = f"{counted(count, 'chain')}, with the state reset at each." if count > 1 else ""
    needs = label(f"Needs {stream.needs}.", WARNING) if stream.needs else Content("Needs no Docker.")
    return joined([label(stream.description), chains, needs], " ")


def about_agent(source: str, agent: AgentSummary | None) -> Content:
    if agent is None:
        return Content("The paper's agent, or a compact one for a small model." if source == KIRA else "")
    if agent.problem:
        return label(agent.problem, WARNING)
    yours = " ".join(filter(None, ["Your", agent.name, agent.version]))
    return label(f"{yours}. It needs an API key or a local model, and cannot use a subscription.")


def about_backbone(backbone: BackboneSummary) -> Content:
    needs = backbone.needs and label(f"To use it, {backbone.needs}.", WARNING)
    price = backbone.paid and f"{price_text(backbone.price).capitalize()}."
    return joined([label(backbone.description.rstrip(".") + "."), price or None, needs], " ")


def about_method(method: MethodSummary) -> Content:
    full = f"{FULL_NAMES[method.name]}." if method.name in FULL_NAMES else None
    experimental = ("Experimental.", WARNING) if method.experimental else None
    return joined([full, experimental, label(method.summary)], " ")


def option_values(draft: Draft) -> dict[str, tuple[str, bool]]:
    return {
        spelled(name): (draft.options.get(name, option.unset), name in draft.options)
        for name, option in OPTIONS.items()
    }


def parameter_values(catalog: Catalog, draft: Draft, method: str) -> dict[str, tuple[str, bool]]:
    given = draft.parameters.get(method, {})
    defaults = catalog.defaults(method, relief="relief" in draft.options)
    return {name: (given.get(name, default), name in given) for name, default in defaults.items()}


def grid(values: Mapping[str, tuple[str, bool]], width: int, height: int) -> Sequence[Content]:
    """Names with their values, in columns. What the user changed stands out, and is cut off last."""
    if not values:
        return [Content.styled("It has none.", MUTED)]
    names = max(map(len, values)) + 2
    columns = max(width // (names + 12), 1)
    items = list(values.items())
    if len(items) > columns * height:
        items.sort(key=lambda item: not item[1][1])
    cells = [
        cell(label(name, MUTED), names) + label(value, "bold $primary" if changed else "")
        for name, (value, changed) in items
    ]
    if len(cells) > (room := columns * max(height, 1)):
        cells[room - 1 :] = [Content.styled(f"and {len(cells) - room + 1} more", MUTED)]
    rows = max(height, 1)
    return [
        Content("").join(cell(each, width // columns - 1) + " " for each in cells[row::rows])
        for row in range(rows)
    ]


def brief_options(draft: Draft) -> Content:
    values = option_values(draft)
    shown = [
        name
        for name, (_, changed) in values.items()
        if (changed or name in ("seed", "limit", "max tokens"))
        and (name != "state" or not draft.own_files_method)
    ]
    return joined((Content.styled(f"{name} ", MUTED) + label(values[name][0]) for name in shown), "   ")

"""The text in the launcher's panes."""

from functools import partial
from pathlib import PurePath

from textual.content import Content

from rsitax_tui.agent.outside.catalog import AgentSummary
from rsitax_tui.backbones.catalog import BackboneSummary
from rsitax_tui.core.categories import Category
from rsitax_tui.core.figures import counted
from rsitax_tui.core.method_names import FULL_NAMES
from rsitax_tui.core.spec import KIRA
from rsitax_tui.methods.registry import MethodSummary
from rsitax_tui.streams.catalog import StreamSummary
from rsitax_tui.ui.budget import price_text, spelled
from rsitax_tui.ui.launcher.catalog import Catalog
from rsitax_tui.ui.launcher.draft import Draft
from rsitax_tui.ui.symbols import tick
from rsitax_tui.ui.widgets.rows import Row
from rsitax_tui.ui.widgets.text import GOOD, MUTED, WARNING, Piece, joined, label, spread

OTHER = ""
"""The key of the row that asks for one that is not listed."""
REPOSITORY = object()
"""The key of the row that makes a stream from a repository."""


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
    return [*rows, _other("from a git repository…", key=REPOSITORY), _other("a folder or stream.toml…")]


def agent_rows(catalog: Catalog, draft: Draft, *, narrow: bool) -> list[Row]:
    rows = []
    for source, agent in catalog.agents.items():
        note = "" if narrow else _presence(source, agent)
        rows.append(_choice(source, agent.name if agent else source, source == draft.agent, note))
    return [*rows, _other("your own…")]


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
    return [*rows, _other("another model or server…")]


def method_rows(catalog: Catalog, draft: Draft) -> list[Row]:
    def line(name: str, method: MethodSummary, width: int) -> Content:
        marked = name in draft.methods
        title = tick(marked) + label(method.label, "bold" if marked else "")
        if name == draft.own_files_method:
            title += Content(" ") + label(PurePath(draft.options.get("state", "")).name, "$primary")
        return spread(title, label(method.learns, MUTED), width)

    rows = [Row(partial(line, name, method), name) for name, method in catalog.methods.items()]
    return [*rows, _other("your own file.py:Class…", indent=4)]


def _choice(key: str, name: str, chosen: bool, note: Piece) -> Row:
    mark = Content.styled("● ", "$primary") if chosen else Content.styled("○ ", MUTED)
    return Row(partial(spread, mark + label(name, "bold" if chosen else ""), note), key)


def _other(text: str, indent: int = 2, key: object = OTHER) -> Row:
    return Row(lambda width: Content.styled("+".center(indent - 1) + f" {text}", MUTED), key)


def _readiness(backbone: BackboneSummary) -> Piece:
    if not backbone.ready:
        return "needs key", WARNING
    return ("paid", WARNING) if backbone.paid else ("free", GOOD)


def about_stream(stream: StreamSummary) -> Content:
    count = len(stream.chains)
    chains = f"{counted(count, 'chain')}, with the state reset at each." if count > 1 else ""
    needs = label(f"Needs {stream.needs}.", WARNING) if stream.needs else Content("Needs no Docker.")
    if not stream.ready:
        needs = label("Needs Docker. Starting it fetches it first.", WARNING)
    return joined([label(stream.description), chains, needs], " ")


def about_agent(source: str, agent: AgentSummary | None) -> Content:
    if agent is None:
        return Content("The paper's agent, or a compact one for a small model." if source == KIRA else "")
    if agent.problem:
        return label(agent.problem, WARNING)
    yours = " ".join(filter(None, ["Your", agent.name, agent.version]))
    return label(f"{yours}. It needs an API key or a local model, and cannot use a subscription.")


def about_backbone(backbone: BackboneSummary, address: str | None) -> Content:
    what = f"At {address}" if address else backbone.description.rstrip(".")
    price = backbone.paid and f"{price_text(backbone.price).capitalize()}."
    needs = backbone.needs and ("Starting it asks for your key.", WARNING)
    return joined([label(f"{what}."), price or None, needs], " ")


def about_method(method: MethodSummary, pays_for: list[Category]) -> Content:
    full = f"{FULL_NAMES[method.name]}." if method.name in FULL_NAMES else None
    experimental = ("Experimental.", WARNING) if method.experimental else None
    taxes = [category.value for category in pays_for if category is not Category.OTHER]
    pays = taxes and f"It pays to {' and '.join(filter(None, [', '.join(taxes[:-1]), taxes[-1]]))}."
    return joined([full, experimental, label(method.summary), pays or None], " ")


def changed_values(catalog: Catalog, draft: Draft) -> Content:
    """The options and the marked methods' parameters that are not the default."""
    values = [(spelled(name), value) for name, value in draft.options.items()]
    if draft.own_files_method:
        values = [(name, value) for name, value in values if name != "state"]
    for method in draft.methods:
        given = draft.parameters.get(method, {})
        values += [(f"{catalog.methods[method].label} {name}", value) for name, value in given.items()]
    return joined(label(name, MUTED) + " " + label(value, "$primary") for name, value in values)

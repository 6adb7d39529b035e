"""The launcher: chooses a stream, an agent, a backbone and methods, and starts them."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container, Horizontal, Vertical
from textual.content import Content
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Static

from rsitax_tui.core.folders import recorded_runs
from rsitax_tui.engine.remote import start_spare_worker
from rsitax_tui.methods.registry import needs_own_files
from rsitax_tui.ui.base import app_of, in_background
from rsitax_tui.ui.keys import bind
from rsitax_tui.ui.launcher import rows
from rsitax_tui.ui.launcher.banner import THE_TAX, banner, formula
from rsitax_tui.ui.launcher.catalog import load_catalog, oracle_of
from rsitax_tui.ui.launcher.cost import ExpectedCost
from rsitax_tui.ui.launcher.forms import fixed_file_form, options_form, other_form, parameters_form
from rsitax_tui.ui.starting import start
from rsitax_tui.ui.symbols import badge
from rsitax_tui.ui.widgets.bars import KeyHints, TopBar
from rsitax_tui.ui.widgets.rows import Rows
from rsitax_tui.ui.widgets.text import MUTED, joined, label, plain

_SETTLED_S = 0.5


class Choices(Rows):
    """Enter starts the run wherever the focus is, so only a click chooses a row."""

    BINDINGS: ClassVar[list[BindingType]] = [
        bind("open", "screen.start", "start", show=False),
        bind("previous_task", "move(-1)", "choose", show=False),
        bind("next_task", "move(1)", "choose", show=False),
    ]


class ChoicePane(Vertical):
    """A list, and below it a few words on the row under the cursor."""

    def __init__(self, kind: str) -> None:
        super().__init__(id=kind, classes="pane")
        self.border_title = kind.title()
        self.choices, self.about = Choices(), Static(classes="about")

    def compose(self) -> ComposeResult:
        yield self.choices
        yield self.about


class ValuesPane(Widget):
    """Values to read. A click runs the action that edits them."""

    ALLOW_SELECT = False

    def __init__(self, action: str, title: str) -> None:
        super().__init__(id=action, classes="pane")
        self.border_title = title
        self._draw: Callable[[int, int], Sequence[Content]] = lambda width, height: ()

    def show(self, draw: Callable[[int, int], Sequence[Content]]) -> None:
        self._draw = draw
        self.refresh()

    def render(self) -> Content:
        return Content("\n").join(self._draw(*self.size))

    async def on_click(self) -> None:
        await self.run_action(f"screen.{self.id}")


class Launcher(Screen[None]):
    AUTO_FOCUS = "#method Choices"
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("open", "start", "start"),
        bind("replay", "recorded", "recorded race"),
        bind("mark", "mark", "mark"),
        bind("chart", "paper", "the paper's results", show=False),
        bind("next_pane", "app.focus_next", "pane"),
        bind("options", "options", "options"),
        bind("parameters", "parameters", "parameters"),
        bind("parameters", "fixed_file", "file"),
        bind("copy", "copy", "copy command"),
        bind("back", "app.back", "runs"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._panes = {kind: ChoicePane(kind) for kind in ("stream", "agent", "backbone", "method")}
        self._options, self._parameters = (
            ValuesPane("options", "Options"),
            ValuesPane("parameters", "Parameters"),
        )
        self._summary = Static(id="start", classes="pane")
        self._recordings, self._invitation = recorded_runs(), Static(id="recorded")
        self._paper = Static(id="paper")
        self._catalog = load_catalog()
        self._draft = self._catalog.first_draft()
        self._cost = ExpectedCost(self, self._draw_title)

    def compose(self) -> ComposeResult:
        yield TopBar("new")
        yield Static(banner(with_logo=not app_of(self).ascii), id="banner")
        yield Static(Content("\n").join([THE_TAX, formula()]), id="the-tax")
        if self._recordings:
            yield self._invitation
        yield self._paper
        stream, agent, *others = self._panes.values()
        yield Container(Container(stream, agent, id="stream-and-agent"), *others, id="choices")
        yield Horizontal(self._options, self._parameters, id="values")
        yield self._summary
        yield KeyHints()

    def on_mount(self) -> None:
        key = badge(app_of(self).key_for("replay"), "$success")
        what = Content.styled(" Watch a real model's recorded race", "bold $text-success")
        model = label(self._catalog.recorded_model)
        self._invitation.update(joined([key + what, model, ("needs no key", MUTED)]), layout=False)
        key = badge(app_of(self).key_for("chart"), "$primary")
        what = Content.styled(" See the paper's results", "bold $primary")
        self._paper.update(joined([key + what, ("six methods on two benchmarks", MUTED)]), layout=False)
        self._draw()
        firsts = (self._draft.stream, self._draft.agent, self._draft.backbone, self._draft.methods[-1])
        for pane, name in zip(self._panes.values(), firsts, strict=True):
            pane.choices.select(name)
        self._draw()
        self.call_after_refresh(lambda: in_background(self, self._look_around))

    async def _look_around(self) -> None:
        """Adds the local models and the installed agents, which take up to a second to find."""
        self._start_spare_worker()
        for look in (self._catalog.add_local_models, self._catalog.look_for_agents):
            await asyncio.to_thread(look)
            self._draw()

    def on_screen_resume(self) -> None:
        self._cost.forget_saved_runs()
        # The launcher also shows for a moment as a run starts, which a new worker's imports would slow.
        self.set_timer(_SETTLED_S, self._start_spare_worker)

    def _start_spare_worker(self) -> None:
        if self.is_active and not self.app.is_headless:
            start_spare_worker()

    @property
    def _kind(self) -> str:
        return next((kind for kind, pane in self._panes.items() if pane.has_focus_within), "method")

    def _cursor(self, kind: str) -> str:
        """Empty on the row that asks for another."""
        return str(row.key) if (row := self._panes[kind].choices.current) else ""

    def _draw(self) -> None:
        catalog, draft, app = self._catalog, self._draft, app_of(self)
        self._panes["stream"].choices.show(rows.stream_rows(catalog, draft))
        self._panes["agent"].choices.show(rows.agent_rows(catalog, draft, narrow=self.has_class("-narrow")))
        self._panes["backbone"].choices.show(rows.backbone_rows(catalog, draft))
        self._panes["method"].choices.show(rows.method_rows(catalog, draft), header=rows.method_columns)
        method = self._cursor("method") or draft.methods[-1]
        abouts = {
            "stream": rows.about_stream(catalog.streams[draft.stream]),
            "agent": rows.about_agent(draft.agent, catalog.agents[draft.agent]),
            "backbone": rows.about_backbone(catalog.backbones[draft.backbone]),
            "method": rows.about_method(catalog.methods[method]),
        }
        self.query_one("#stream-and-agent").set_class(self._kind == "agent", "-on-agent")
        for kind, about in abouts.items():
            self._panes[kind].about.update(about, layout=False)
        for kind, offered in (("stream", catalog.streams), ("backbone", catalog.backbones)):
            # A narrow terminal shows only the chosen one, so it says that there are others.
            others = f"{len(offered) - 1} more" if self.has_class("-narrow") else ""
            self._panes[kind].border_subtitle = Content(others)
        ready = sum(not agent.problem for agent in catalog.agents.values() if agent)
        more = f"{ready} installed" if ready else f"{len(catalog.agents) - 1} more"
        self._panes["agent"].border_subtitle = Content(more)
        # A narrow terminal has no line to spare for the legend.
        self._panes["method"].border_subtitle = formula() if self.has_class("-narrow") else None
        self._options.show(partial(rows.grid, rows.option_values(draft)))
        self._options.border_subtitle = Content(f"{app.key_for('options')} edits")
        self._parameters.show(partial(rows.grid, rows.parameter_values(catalog, draft, method)))
        self._parameters.border_title = plain(f"Parameters of {catalog.methods[method].label}")
        self._parameters.border_subtitle = Content(f"{app.key_for('parameters')} edits")
        command = Content.styled("$ ", MUTED) + plain(draft.command().replace("\n", "\n$ "), "$primary")
        focused = abouts[self._kind] if self.has_class("-narrow") else None
        options = None if self.query_one("#values").display else rows.brief_options(draft)
        summary = joined([focused, options, command], "\n")
        # Laying the screen out again would take most of a key press.
        self._summary.update(summary, layout=summary != self._summary.content)
        self._draw_title()
        self._summary.border_subtitle = Content.styled(
            f" {app.key_for('open')} starts ", "bold reverse $primary"
        )
        self.query_one(TopBar).simulated = draft.simulated
        self.refresh_bindings()

    def _draw_title(self) -> None:
        names = [self._catalog.methods[name].label for name in self._draft.methods]
        title = plain(f"Race {len(names)} methods" if names[1:] else f"Run {names[0]}")
        cost = self._cost.of(self._draft.job())
        self._summary.border_title = title + label(f": {cost}", MUTED) if cost else title

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def on_descendant_focus(self) -> None:
        self._draw()

    def on_click(self, click: events.Click) -> None:
        if self._recordings and click.screen_y == self._invitation.region.y:
            self.action_recorded()
        elif self._paper.display and click.screen_y == self._paper.region.y:
            self.action_paper()
        elif click.screen_y == self._summary.region.bottom - 1:
            self._start()

    def on_rows_highlighted(self) -> None:
        draft = self._draft
        before, draft.stream = draft.stream, self._cursor("stream") or draft.stream
        draft.agent = self._cursor("agent") or draft.agent
        draft.backbone = self._cursor("backbone") or draft.backbone
        # One stream's rules say nothing about another's tasks.
        if (
            draft.stream != before
            and "state" in draft.options
            and draft.options["state"] == oracle_of(before)
        ):
            del draft.options["state"]
        self._draw()

    def on_rows_chosen(self, chosen: Rows.Chosen) -> None:
        self.action_mark()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "recorded":
            return bool(self._recordings)
        if action == "fixed_file":
            method = self._cursor("method")
            return bool(method) and method == self._draft.own_files_method
        if action == "parameters":
            method = self._cursor("method")
            return bool(method and self._catalog.methods[method].parameters)
        return True

    def action_recorded(self) -> None:
        app_of(self).open_runs(self._recordings, replay=True)

    def action_paper(self) -> None:
        app_of(self).show_paper()

    def action_start(self) -> None:
        if not self._cursor(self._kind):
            self.action_mark()
        else:
            self._start()

    def _start(self) -> None:
        if self._draft.own_files_method and "state" not in self._draft.options:
            self.action_fixed_file()
        else:
            job = self._draft.job()
            start(app_of(self), job, cost=self._cost.of(job))

    def action_mark(self) -> None:
        kind, marked = self._kind, set(self._draft.methods)
        if not (name := self._cursor(kind)):
            self.app.push_screen(other_form(self._catalog, kind), partial(self._added, kind))
        elif kind == "method" and marked == {name}:
            self.notify("A run needs a method. Mark another one first.")
        elif kind == "method" and name not in marked and needs_own_files(name):
            self._ask_for_file(name)
        elif kind == "method":
            self._mark(marked ^ {name})

    def _mark(self, methods: set[str]) -> None:
        if (giver := self._draft.own_files_method) and giver not in methods:
            # Without it in the race, its file would become the others' first state.
            self._draft.options.pop("state", None)
        self._draft.methods = [name for name in self._catalog.methods if name in methods]
        self._draw()

    def action_fixed_file(self) -> None:
        if method := self._draft.own_files_method:
            self._ask_for_file(method)

    def _ask_for_file(self, method: str) -> None:
        def answered(path: str | None) -> None:
            if path:
                self._mark({*self._draft.methods, method})

        self.app.push_screen(fixed_file_form(self._draft), answered)

    def _added(self, kind: str, name: str | None) -> None:
        if name:
            if kind == "method" and name not in self._draft.methods:
                self._draft.methods.append(name)
            self._draw()
            self._panes[kind].choices.select(name)
            self.on_rows_highlighted()

    def action_options(self) -> None:
        self.app.push_screen(options_form(self._draft), lambda _: self._draw())

    def action_parameters(self) -> None:
        form = parameters_form(self._catalog, self._draft, self._cursor("method"))
        self.app.push_screen(form, lambda _: self._draw())

    def action_copy(self) -> None:
        app_of(self).copy(self._draft.command(), "the command")

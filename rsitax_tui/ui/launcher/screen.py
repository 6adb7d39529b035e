"""The launcher: chooses a stream, a backbone, methods and an agent, and starts them."""

import asyncio
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container, Horizontal
from textual.content import Content
from textual.screen import Screen
from textual.style import Style
from textual.widgets import Static

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import recorded_runs, repository_of
from rsitax_tui.core.options import CAPS
from rsitax_tui.engine.remote import start_spare_worker
from rsitax_tui.methods.registry import needs_own_files
from rsitax_tui.ui.base import app_of, in_background
from rsitax_tui.ui.dialogs import show_problem
from rsitax_tui.ui.keys import bind
from rsitax_tui.ui.launcher import rows
from rsitax_tui.ui.launcher.banner import THE_TAX, banner
from rsitax_tui.ui.launcher.catalog import load_catalog, oracle_of
from rsitax_tui.ui.launcher.cost import ExpectedCost
from rsitax_tui.ui.launcher.forms import (
    fixed_file_form,
    model_form,
    options_form,
    other_form,
    parameters_form,
)
from rsitax_tui.ui.launcher.new_streams import ask_for_repository, ask_to_fetch
from rsitax_tui.ui.launcher.remembering import demo_draft, last_draft, remember
from rsitax_tui.ui.starting import start
from rsitax_tui.ui.symbols import badge
from rsitax_tui.ui.widgets.bars import KeyHints, TopBar
from rsitax_tui.ui.widgets.rows import Rows
from rsitax_tui.ui.widgets.text import MUTED, joined, plain

if TYPE_CHECKING:
    from rsitax_tui.usage.race import Race

_SETTLED_S = 0.5
_BORDER = 2
_FOLDED = _BORDER + 1


class Choices(Rows):
    """Enter starts the run wherever the focus is, so only a click chooses a row."""

    BINDINGS: ClassVar[list[BindingType]] = [
        bind("open", "screen.start", "start", show=False),
        bind("previous_task", "move(-1)", "choose", show=False),
        bind("next_task", "move(1)", "choose", show=False),
    ]

    def __init__(self, kind: str) -> None:
        super().__init__(id=kind, classes="pane -quiet")
        self.border_title = kind.title()

    @property
    def whole_height(self) -> int:
        return len(self.rows) + _BORDER


class Launcher(Screen[None]):
    AUTO_FOCUS = "#stream"
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("open", "start", "start"),
        bind("next_pane", "app.focus_next", "next list"),
        bind("mark", "mark", "mark"),
        bind("options", "options", "options"),
        bind("parameters", "parameters", "parameters"),
        bind("parameters", "fixed_file", "file"),
        bind("parameters", "model", "key and address"),
        bind("copy", "copy", "copy command"),
        bind("replay", "recorded", "recorded race", show=False),
        bind("chart", "paper", "the paper's results", show=False),
        bind("back", "app.back", "runs", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._lists = {kind: Choices(kind) for kind in ("stream", "backbone", "method", "agent")}
        self._about, self._summary = Static(id="about"), Static(id="start", classes="pane")
        self._recordings = recorded_runs()
        self._catalog = load_catalog()
        last = last_draft(self._catalog)
        self._draft = last or demo_draft()
        self._unchosen = last and last.backbone
        """The backbone that is only remembered, until the user chooses one."""
        self._cost = ExpectedCost(self, self._draw_summary)

    def compose(self) -> ComposeResult:
        stream, backbone, method, agent = self._lists.values()
        method.border_title = Content.assemble("Method", (" and what it learns", f"not bold {MUTED}"))
        invitations = Static(self._invitations(), id="invitations")
        invitations.auto_links = False
        yield TopBar("new")
        yield Static(banner(with_logo=not app_of(self).ascii), id="banner")
        yield Static(THE_TAX, id="the-tax")
        yield invitations
        yield Horizontal(Container(stream, backbone, id="stream-and-backbone"), method, id="choices")
        yield self._about
        yield Horizontal(agent, self._summary, id="agent-and-price")
        yield KeyHints()

    def _invitations(self) -> Content:
        """The two things to look at without choosing anything."""

        def invitation(key: str, text: str, colour: str, action: str) -> Content:
            line = badge(app_of(self).key_for(key), f"${colour}") + Content.styled(text, f"$text-{colour}")
            return line.stylize(Style.from_meta({"@click": f"screen.{action}"}))

        recorded = invitation("replay", " Watch a real model's recorded race", "success", "recorded")
        paper = invitation("chart", " See the paper's results", "primary", "paper")
        return joined([recorded if self._recordings else None, paper], "    ")

    def on_mount(self) -> None:
        self._draw()
        self._lists["method"].select(self._draft.methods[0])
        for kind in ("stream", "backbone", "agent"):
            self._lists[kind].select(getattr(self._draft, kind))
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
        self._catalog.look_for_keys()
        self._draw()
        # The launcher also shows for a moment as a run starts, which a new worker's imports would slow.
        self.set_timer(_SETTLED_S, self._start_spare_worker)

    def _start_spare_worker(self) -> None:
        if self.is_active and not self.app.is_headless:
            start_spare_worker()

    @property
    def _kind(self) -> str:
        return next((kind for kind, choices in self._lists.items() if choices is self.focused), "stream")

    def _cursor(self, kind: str) -> str:
        """Empty on a row that asks for another."""
        row = self._lists[kind].current
        return row.key if row and isinstance(row.key, str) else ""

    def _draw(self) -> None:
        catalog, draft = self._catalog, self._draft
        self._lists["stream"].show(rows.stream_rows(catalog, draft))
        self._lists["backbone"].show(rows.backbone_rows(catalog, draft))
        self._lists["method"].show(rows.method_rows(catalog, draft))
        self._lists["agent"].show(rows.agent_rows(catalog, draft, narrow=self.has_class("-narrow")))
        self._about.update(self._about_the_cursor(), layout=False)
        self._draw_summary()
        self.query_one(TopBar).simulated = draft.simulated
        self.refresh_bindings()

    def _share_height(self, summary_lines: int) -> None:
        """The list with the focus shows all its entries, and its neighbours give way."""
        agent, tall = self._lists["agent"], self.has_class("-tall")
        unfolded = self._kind == "agent" or tall
        agent.border_subtitle = "" if unfolded else f"{len(self._catalog.agents) - 1} more"
        below = agent.whole_height if unfolded else summary_lines + _BORDER
        box = self.query_one("#agent-and-price")
        box.styles.height = below
        room = self.query_one("#choices").size.height + box.size.height - below - _FOLDED
        for kind in ("stream", "backbone"):
            choices = self._lists[kind]
            choices.styles.height = "100%" if self.has_class("-wide") else f"{choices.whole_height}fr"
            wanted = min(choices.whole_height, room) if kind == self._kind else 0
            choices.styles.min_height = max(wanted, _FOLDED)

    def _about_the_cursor(self) -> Content:
        catalog, kind = self._catalog, self._kind
        if not (name := self._cursor(kind)):
            return Content()
        if kind == "stream":
            return rows.about_stream(catalog.streams[name])
        if kind == "backbone":
            return rows.about_backbone(catalog.backbones[name], self._draft.addresses.get(name))
        if kind == "agent":
            return rows.about_agent(name, catalog.agents[name])
        return rows.about_method(catalog.methods[name], catalog.pays_for[name])

    def _draw_summary(self) -> None:
        draft = self._draft
        names = [self._catalog.methods[name].label for name in draft.methods]
        what = f"Race {len(names)} methods" if names[1:] else f"Run {names[0]}"
        self._summary.border_title = plain(f"{what}, {len(draft.seeds)} seeds" if draft.seeds[1:] else what)
        starts = f" {app_of(self).key_for('open')} starts "
        self._summary.border_subtitle = Content.styled(starts, "bold reverse $primary")
        cost = self._cost.of(draft.job())
        price = plain(cost[:1].upper() + cost[1:] or " ", "bold")
        lines = [price, *filter(None, [rows.changed_values(self._catalog, draft)])]
        self._share_height(len(lines))
        if self.has_class("-tall"):
            lines += [Content(), plain("$ " + draft.command().replace("\n", "\n$ "), MUTED)]
        self._summary.update(Content("\n").join(lines), layout=False)

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def on_descendant_focus(self) -> None:
        if self._kind != "agent":
            # Folded, that list has room for the chosen agent alone.
            self._lists["agent"].select(self._draft.agent)
        self._draw()

    def on_click(self, click: events.Click) -> None:
        pane = self._summary.region
        if click.screen_y == pane.bottom - 1 and click.screen_x >= pane.x:
            self._start()

    def on_rows_highlighted(self) -> None:
        draft = self._draft
        before, draft.stream = draft.stream, self._cursor("stream") or draft.stream
        draft.agent = self._cursor("agent") or draft.agent
        draft.backbone = self._cursor("backbone") or draft.backbone
        if draft.backbone != self._unchosen:
            self._unchosen = None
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
        if action == "model":
            return self._kind == "backbone" and bool(self._cursor("backbone")) and not self._draft.simulated
        if action == "mark":
            return self._kind == "method" or not self._cursor(self._kind)
        method = self._cursor("method") if self._kind == "method" else ""
        if action == "fixed_file":
            return bool(method) and method == self._draft.own_files_method
        if action == "parameters":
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
        if not self._catalog.streams[stream := self._draft.stream].ready:
            ask_to_fetch(app_of(self), stream, partial(self._choose_stream, stream))
        elif self._draft.own_files_method and "state" not in self._draft.options:
            self.action_fixed_file()
        else:
            job = self._draft.job()
            remember(self._draft)
            start(app_of(self), job, cost=self._cost.of(job), unchosen=bool(self._unchosen))

    def action_mark(self) -> None:
        kind, marked = self._kind, set(self._draft.methods)
        if (row := self._lists[kind].current) and row.key is rows.REPOSITORY:
            here = repository_of(Path.cwd())
            ask_for_repository(app_of(self), lambda stream, _: self._choose_stream(str(stream)), here)
        elif not (name := self._cursor(kind)):
            catalog = self._catalog
            form = model_form(catalog, self._draft) if kind == "backbone" else other_form(catalog, kind)
            self.app.push_screen(form, partial(self._added, kind))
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
            self._lists[kind].select(name)
            self.on_rows_highlighted()

    def _choose_stream(self, stream: str) -> None:
        try:
            self._added("stream", self._catalog.add_stream(stream))
        except InputError as error:
            show_problem(app_of(self), "The stream cannot be read", str(error))

    def propose(self, race: "Race", stream: Path, repository: Path) -> None:
        """Fills in the race that would test a finding of the usage screen, and starts nothing."""
        catalog, draft = self._catalog, self._draft
        caps = {name: value for name, value in draft.options.items() if name in CAPS}
        draft.methods, draft.options = race.methods, caps | race.options_in(repository)
        self._lists["method"].select(race.methods[-1])
        self._added("agent", race.agent)
        if race.backbone:
            self._added("backbone", catalog.add_backbone(race.backbone, draft.addresses.get(race.backbone)))
            self._unchosen = draft.backbone
        self._choose_stream(str(stream))

    def action_options(self) -> None:
        self.app.push_screen(options_form(self._draft), lambda _: self._draw())

    def action_parameters(self) -> None:
        form = parameters_form(self._catalog, self._draft, self._cursor("method"))
        self.app.push_screen(form, lambda _: self._draw())

    def action_model(self) -> None:
        form = model_form(self._catalog, self._draft, self._draft.backbone)
        self.app.push_screen(form, partial(self._added, "backbone"))

    def action_copy(self) -> None:
        app_of(self).copy(self._draft.command(), "the command")

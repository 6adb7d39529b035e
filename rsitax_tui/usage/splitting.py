"""Splits the logged calls into work, writing and exploring, and adds them up."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import TypeVar

from rsitax_tui.core.chat import Price, Usage
from rsitax_tui.core.figures import counted
from rsitax_tui.core.settings import Settings
from rsitax_tui.journal.events import Spend
from rsitax_tui.ledger.memory_writes import output_share
from rsitax_tui.ledger.pricing import spend_of
from rsitax_tui.usage.collecting import Collection, Source, collect
from rsitax_tui.usage.items import Item, plain_path
from rsitax_tui.usage.log import Call, Held
from rsitax_tui.usage.prices import Prices, bytes_per_token
from rsitax_tui.usage.summary import Learnt, Split, Summary, Write

Group = TypeVar("Group")
_Cell = tuple[date, str, str]
"""A day, a project and an agent."""


def read_usage(
    paths: Sequence[Path],
    settings: Settings,
    *,
    since: date | None = None,
    project: Path | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> Summary:
    """With no paths, reads the agents' usual places. `progress` gets the files read, and their number."""
    logs = collect(paths, progress)
    start = datetime.combine(since, time()).timestamp() if since and since.year > 1970 else 0
    sessions = {
        name: session.project
        for name, session in logs.sessions.items()
        if session.last >= start and (project is None or _lies_in(session.project, project))
    }
    chosen = (pair for pair in logs.calls.values() if pair[0].time >= start and pair[0].session in sessions)
    sums = _Sums(logs, Prices(settings))
    for call, source in _bundled(chosen, sums.prices):
        sums.add(call, source, sessions[call.session])
    return replace(sums.summary(len(sessions)), sessions_left_out=len(logs.sessions) - len(sessions))


def _bundled(calls: Iterable[tuple[Call, Source]], prices: Prices) -> Iterator[tuple[Call, Source]]:
    """Adds each plain call to the one before it, if only their counts differ, since pricing is slow."""
    first, first_kind = None, None
    for call, source in calls:
        if call.written or call.opened or call.averaged or (band := prices.band_of(call)) is None:
            yield call, source
            continue
        # Every time zone's days start on a quarter of an hour.
        kind = (call.time // 900, band, call.model, call.session, call.held, call.final, source)
        if first and kind == first_kind:
            first[0].add(call)
            continue
        if first:
            yield first
        first, first_kind = (call, source), kind
    if first:
        yield first


def _lies_in(folder: str, project: Path) -> bool:
    """The logs may be another machine's, so the path also counts as it was typed."""
    names = (plain_path(str(each)).rstrip("/") for each in (project, project.absolute(), project.resolve()))
    return any(f"{folder}/".startswith(f"{name}/") for name in names)


class _Carried:
    """What one byte came to, over all the requests that held it."""

    tokens = usd = unpriced = 0.0

    def add(self, tokens: float, usd_per_token: float | None) -> None:
        self.tokens += tokens
        if usd_per_token is None:
            self.unpriced += tokens
        else:
            self.usd += tokens * usd_per_token

    def times(self, size: int) -> Spend:
        tokens = round(self.tokens * size)
        return Spend(
            input=tokens, estimated=tokens, unpriced=round(self.unpriced * size), usd=self.usd * size
        )


class _Sums:
    def __init__(self, logs: Collection, prices: Prices) -> None:
        self.logs = logs
        self.prices = prices
        self.cells: defaultdict[_Cell, Split] = defaultdict(Split)
        self.carried: defaultdict[tuple[_Cell, Held], _Carried] = defaultdict(_Carried)
        self.learnt: dict[Item, Learnt] = {}
        self.commands: Counter[Item] = Counter()
        self.by_model: Counter[tuple[str, str, str]] = Counter()
        self.names: defaultdict[str, list[str]] = defaultdict(list)
        for folder, name in sorted(logs.skill_folders):
            self.names[folder].append(name)
        self.not_recorded: set[str] = set()
        self.unpriced: set[str] = set()
        self.cache_written = self.cut_short = self.carried_unknown = 0

    def add(self, call: Call, source: Source, project: str) -> None:
        cell = (date.fromtimestamp(call.time), project, source.agent)
        split = self.cells[cell]
        usage, price = self.prices.of(call)
        spend = spend_of(usage, price)
        if call.requests != 1:
            spend = replace(spend, calls=call.requests)
        split.hides_reflection |= call.time < source.hides_reflection_until
        self.not_recorded |= source.not_recorded
        self.by_model[project, source.agent, call.model] += call.tokens
        self.cache_written += call.cache_written
        self.cut_short += 0 if call.final else call.requests
        if spend.unpriced:
            self.unpriced.add(call.model or "unnamed")
        if call.background:
            split.explore += spend
            return
        self._add_opens(call, project)
        work = spend
        if call.written:
            writing = _writing(call, usage, price, spend)
            split.write += writing
            self._add_writes(call, source, project, writing)
            if not call.works:
                return
            work -= replace(writing, estimated=0)
        split.task += work
        if call.held is None:
            self.carried_unknown += call.requests
            return
        tokens = min(call.requests / bytes_per_token(call.model), usage.input / max(call.held.total, 1))
        self.carried[cell, call.held].add(tokens, _input_rate(usage, price, spend))

    def _listed_as(self, item: Item) -> list[Item]:
        """A path gives a skill's folder, which is not always its name."""
        names = self.names.get(item.name) if item.kind == "skill" else None
        return [Item("skill", name) for name in names] if names and item.name not in names else [item]

    def _of(self, item: Item, project: str) -> Learnt:
        learnt = self.learnt.get(item) or self.learnt.setdefault(item, Learnt(item))
        if project not in learnt.projects:
            learnt.projects.append(project)
        return learnt

    def _add_opens(self, call: Call, project: str) -> None:
        for item in dict.fromkeys(call.opened):
            if item.kind == "command":
                self.commands.update(self._listed_as(Item("skill", item.name)))
            elif not item.always_loaded:
                # Of several skills with one folder's name, none may be called unused.
                for each in self._listed_as(item):
                    self._of(each, project).opens += 1

    def _add_writes(self, call: Call, source: Source, project: str, spend: Spend) -> None:
        when = datetime.fromtimestamp(call.time).astimezone()
        characters = sum(written.characters for written in call.written)
        for written in call.written:
            part = _part(spend, written.characters / characters if characters else 1)
            spend, characters = spend - part, characters - written.characters
            if len(call.written) > 1:
                part = replace(part, estimated=part.tokens)
            write = Write(when, written.item, source.agent, project, part, source.path, written.use)
            self._of(self._listed_as(written.item)[0], project).writes.append(write)

    def _add_carrying(self) -> None:
        by_item: defaultdict[tuple[Item, str], _Carried] = defaultdict(_Carried)
        for (cell, held), byte in self.carried.items():
            split = self.cells[cell]
            split.carry = (split.carry or Spend()) + byte.times(held.total)
            for item, size in held.sizes:
                if item:
                    whole = by_item[item, cell[1]]
                    whole.tokens += byte.tokens * size
                    whole.usd += byte.usd * size
                    whole.unpriced += byte.unpriced * size
        for (item, project), whole in by_item.items():
            learnt = self._of(item, project)
            learnt.listing = (learnt.listing or Spend()) + whole.times(1)
            if item.kind == "memory":
                # The agent loaded it unasked.
                learnt.opens = learnt.opens or 1

    def summary(self, sessions: int) -> Summary:
        self._add_carrying()
        for item in self.commands.keys() & self.learnt.keys():
            self.learnt[item].opens += self.commands[item]
        not_recorded = sorted(self.not_recorded)
        if self.carried_unknown:
            not_recorded.append(f"What {counted(self.carried_unknown, 'call')} carried")
        if self.cut_short:
            not_recorded.append(
                f"The final output of {counted(self.cut_short, 'call')}, which is a lower bound"
            )
        least_used_first = reversed(self.by_model.most_common())
        days = [day for day, _, _ in self.cells]
        weeks = self._grouped(lambda cell: cell[0] - timedelta(days=cell[0].weekday()))
        return Summary(
            sessions=sessions,
            first=min(days, default=None),
            last=max(days, default=None),
            split=sum(self.cells.values(), Split()),
            cache_written=self.cache_written,
            weeks={monday: weeks[monday] for monday in sorted(weeks)},
            projects=self._grouped(lambda cell: cell[1]),
            agents=self._grouped(lambda cell: cell[2]),
            usual={project: (agent, model) for (project, agent, model), _ in least_used_first},
            learnt=sorted(self.learnt.values(), key=self._rank),
            not_recorded=not_recorded,
            unpriced_models=sorted(self.unpriced),
            unreadable_lines=self.logs.unreadable_lines,
            unreadable_files=self.logs.unreadable_files,
        )

    def _rank(self, learnt: Learnt) -> tuple[bool, float, int, Item]:
        cost = learnt.cost
        return not learnt.unused, 0 if self.unpriced else -cost.usd, -cost.tokens, learnt.item

    def _grouped(self, group_of: Callable[[_Cell], Group]) -> dict[Group, Split]:
        """The most tokens first."""
        groups: defaultdict[Group, Split] = defaultdict(Split)
        for cell, split in self.cells.items():
            groups[group_of(cell)] += split
        return dict(sorted(groups.items(), key=lambda group: -group[1].total.tokens))


def _writing(call: Call, usage: Usage, price: Price | None, spend: Spend) -> Spend:
    """As in a run: all of a call that did nothing else, and otherwise the writes' share of its output."""
    if call.works:
        share = sum(written.characters for written in call.written) / max(call.said, 1)
        spend = output_share(usage, min(share, 1), price)
    return replace(spend, estimated=spend.tokens) if call.works or call.averaged else spend


def _input_rate(usage: Usage, price: Price | None, spend: Spend) -> float | None:
    """What a token of this request cost on average, cached or not."""
    if spend.unpriced or not usage.input:
        return None
    usd = spend.usd
    if price and (listed := price.usd_for(usage)):
        return usd * (1 - usage.output * price.rates_for(usage).output / 1e6 / listed) / usage.input
    return usd / usage.total


def _part(spend: Spend, share: float) -> Spend:
    sent, output = round(spend.input * share), round(spend.output * share)
    return Spend(
        input=sent,
        output=output,
        cached=round(spend.cached * share),
        estimated=sent + output if spend.estimated else 0,
        unpriced=sent + output if spend.unpriced else 0,
        usd=spend.usd * share,
    )

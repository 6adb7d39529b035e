"""One rollout or conversation in full: what it was given, each turn, its grade, and what came of it."""

from collections.abc import Iterator
from functools import partial

from textual.content import Content

from rsitax_tui.core.figures import counted, duration
from rsitax_tui.ledger.parts import Task
from rsitax_tui.ledger.steps import Tally
from rsitax_tui.ui.run.episodes import Episode, episodes_of
from rsitax_tui.ui.run.links import Link, ToArtifact, ToVersion
from rsitax_tui.ui.run.pages import episode_row
from rsitax_tui.ui.run.panes import BLANK, heading
from rsitax_tui.ui.run.playback import Playback
from rsitax_tui.ui.run.transcript import Transcript
from rsitax_tui.ui.run.turns import lead
from rsitax_tui.ui.run.words import cost_of
from rsitax_tui.ui.widgets.meter import tokens
from rsitax_tui.ui.widgets.rows import Row
from rsitax_tui.ui.widgets.text import MUTED, hanging, joined, label

_MOST_CARRIED = 4


def title_of(episode: Episode) -> Content:
    status = episode.mark + f" {episode.status}" if episode.status != "answered" else None
    return joined([label(episode.subject), status])


def totals_of(episode: Episode) -> Content:
    spend, ended = episode.spend, episode.steps[-1].ended_at
    return joined(
        [
            episode.length,
            f"{tokens(spend)} tokens",
            cost_of(spend.total) if episode.run.usd is not None else None,
            duration(ended - episode.first.started_at) if ended else None,
            "inherited" * episode.first.inherited,
        ]
    )


def episode_page(playback: Playback, transcript: Transcript, episode: Episode) -> list[Row]:
    run, step = episode.run, episode.first
    task = run.task(step.started.position) if episode.is_rollout and step.started.position else None
    rows = []
    if task:
        rows.append(transcript.folded("task", partial(playback.journal.text, task.instruction)))
    rows += [*_given(episode, task), *transcript.briefing(step), BLANK]
    rows += [*transcript.turns(episode), *transcript.ending(episode)]
    if task and step.scored:
        others = Tally(other for other in task.spend.steps if other is not step)
        sections = {
            "Other tries": others,
            "Tax paid to brief it": task.briefing,
            "Re-run as tax": task.reruns,
        }
        for title, spend in sections.items():
            if spend.steps:
                rows += [BLANK, heading(title, (tokens(spend), "bold"))]
                rows += map(episode_row, episodes_of(run, spend.steps))
    return rows


def _given(episode: Episode, task: Task | None) -> Iterator[Row]:
    run, started = episode.run, episode.first.started
    if not episode.first.scored:
        if artifact := run.artifact_of(episode.first):
            yield _link("for", label(artifact.name), ToArtifact(artifact.id))
    elif task and task.version and run.method.learns != "nothing":
        names = [label(run.artifacts[id].name) for id in started.carries if id in run.artifacts]
        more = counted(len(names) - _MOST_CARRIED, "other") if len(names) > _MOST_CARRIED else None
        carried = joined([*names[:_MOST_CARRIED], more], ", ") or Content.styled("nothing learned", MUTED)
        yield _link("state", joined([f"v{task.version.number}", carried]), ToVersion(task.version.number))


def _link(verb: str, text: Content, link: Link) -> Row:
    return Row(partial(hanging, lead("", verb), text.stylize_before("$primary")), link, link)

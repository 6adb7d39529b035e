"""The figures of `usage` as data, for JSON and CSV. What is not recorded is null."""

from collections.abc import Iterator

from rsitax_tui.journal.events import Spend
from rsitax_tui.reports.columns import Record
from rsitax_tui.usage.summary import Learnt, Split, Summary


def summary_record(summary: Summary) -> Record:
    total = summary.split.total
    return {
        "sessions": summary.sessions,
        "first_day": summary.first and summary.first.isoformat(),
        "last_day": summary.last and summary.last.isoformat(),
        **_split_record(summary.split),
        "usage": {
            "input": total.input - total.cached - summary.cache_written,
            "cached": total.cached,
            "cache_written": summary.cache_written,
            "output": total.output,
        },
        **{f"{kind}s": [{"name": name, **_split_record(split)} for name, split in splits]
           for kind, splits in _groups(summary).items()},
        "skills": [_learnt_record(each) for each in summary.skills],
        "files": [_learnt_record(each) for each in summary.learnt if each.item.kind != "skill"],
        "not_recorded": summary.not_recorded,
        "unpriced_models": summary.unpriced_models,
        "unreadable_lines": summary.unreadable_lines,
        "unreadable_files": len(summary.unreadable_files),
    }  # fmt: skip


def flat_records(summary: Summary) -> Iterator[Record]:
    """One table: the total, each agent, week and project, and then each skill and file."""
    for kind, splits in {"total": [("", summary.split)], **_groups(summary)}.items():
        for name, split in splits:
            record = _split_record(split)
            tokens = record.pop("tokens")
            if not record.pop("explore_recorded"):
                tokens["explore"] = None
            yield {
                "kind": kind,
                "name": name,
                **{f"{part}_tokens": tokens[part] for part in tokens},
                **record,
            }
    yield from map(_learnt_record, summary.learnt)


def _groups(summary: Summary) -> dict[str, list[tuple[str, Split]]]:
    return {
        "agent": list(summary.agents.items()),
        "week": [(monday.isoformat(), split) for monday, split in summary.weeks.items()],
        "project": list(summary.projects.items()),
    }


def _split_record(split: Split) -> Record:
    parts = {"task": split.task, "explore": split.explore, "write": split.write}
    parts |= {"tax": split.tax, "total": split.total}
    return {
        "calls": split.total.calls,
        "usd": _usd(split.total),
        "tax_usd": _usd(split.tax),
        "tax_rate": split.tax_rate,
        "tokens": {name: spend.tokens for name, spend in parts.items()},
        "estimated_tax_tokens": split.tax.estimated,
        "explore_recorded": split.explore_recorded,
        "carry_tokens": split.carry and split.carry.tokens,
        "carry_usd": _usd(split.carry),
    }


def _learnt_record(learnt: Learnt) -> Record:
    return {
        "name": learnt.item.name,
        "kind": learnt.item.kind,
        "opened": learnt.opened,
        "listing_tokens": learnt.listing and learnt.listing.tokens,
        "listing_usd": _usd(learnt.listing),
        "writes": len(learnt.writes),
        "write_tokens": learnt.writing and learnt.writing.tokens,
        "write_usd": _usd(learnt.writing),
    }


def _usd(spend: Spend | None) -> float | None:
    return None if spend is None or spend.unpriced else round(spend.usd, 6)

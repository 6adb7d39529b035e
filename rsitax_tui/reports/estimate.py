"""What runs will cost, in words: a table for a dry run, and a line for the launcher."""

import textwrap
from collections.abc import Iterator, Sequence

from rsitax_tui.core.figures import counted, dollars, short_count
from rsitax_tui.core.text import one_line
from rsitax_tui.ledger.estimate import CostEstimate, total_cost
from rsitax_tui.reports.tables import Table, text_table

_WIDTH = 78


def cost_line(estimates: Sequence[CostEstimate], *, paid: bool) -> str:
    tokens, usd = total_cost(estimates)
    price = f", {_dollars(usd)}" if paid else ""
    basis = (
        "assumed" if any(each.assumed_task or each.assumed_state for each in estimates) else "from saved runs"
    )
    return f"about {_tokens(tokens)} tokens{price} ({basis})"


def cost_table(estimates: Sequence[CostEstimate], max_tokens: int | None, max_usd: float | None) -> str:
    """A row for each method, and then what the figures rest on."""
    by_label: dict[str, list[CostEstimate]] = {}
    for each in estimates:
        by_label.setdefault(each.workload.label, []).append(each)
    rows = [_row(label, own) for label, own in by_label.items()]
    if len(rows) > 1:
        rows.append(_row("Together", estimates))
    mark = " (simulated)" if _are_simulated(estimates) else ""
    table = Table(
        f"Expected cost of {counted(len(estimates), 'run')}{mark}",
        ["Method", "Tasks>", "Tokens>", "Dollars>"],
        rows,
    )
    sentences = list(dict.fromkeys(_assumptions(estimates))) or ["These figures rest on your saved runs."]
    if any(each.assumed_task for each in estimates):
        sentences.append("To measure it instead, run a few tasks first with --limit 8.")
    if any(each.workload.spec.until_decided for each in estimates):
        sentences.append("The race stops once there is a choice, so it may need far fewer tasks.")
    tokens, usd = total_cost(estimates)
    if max_tokens and tokens > max_tokens:
        sentences.append(f"The budget of {short_count(max_tokens)} tokens would probably stop it early.")
    if max_usd and usd and usd > max_usd:
        sentences.append(f"The budget of {dollars(max_usd)} would probably stop it early.")
    return "\n".join([text_table(table), "", *(textwrap.fill(one_line(text), _WIDTH) for text in sentences)])


def _assumptions(estimates: Sequence[CostEstimate]) -> Iterator[str]:
    for each in estimates:
        if task := each.assumed_task:
            cached = f", with {task.cached / task.input:.0%} of the input cached" if each.usd else ""
            tokens = _tokens(task.tokens)
            yield f"A task of {each.workload.stream} is assumed to take {tokens} tokens{cached}."
    for each in estimates:
        if each.assumed_state:
            tokens = _tokens(each.assumed_state)
            yield f"The files given to {each.workload.label} are assumed to add {tokens} tokens to each turn."
        if each.assumed_update is not None:
            tasks = f"{_rounded(each.assumed_update):g}"
            yield f"An update of {each.workload.label} is assumed to cost as much as {tasks} tasks."


def _row(label: str, estimates: Sequence[CostEstimate]) -> list[str]:
    tokens, usd = total_cost(estimates)
    tasks = sum(each.workload.tasks for each in estimates)
    return [label, f"{tasks:,}", _tokens(tokens), "" if _are_simulated(estimates) else _dollars(usd)]


def _are_simulated(estimates: Sequence[CostEstimate]) -> bool:
    return all(each.workload.simulated for each in estimates)


def _rounded(value: float) -> float:
    """To two digits, since more would promise more than an estimate knows."""
    return float(f"{value:.2g}")


def _tokens(count: float) -> str:
    return short_count(_rounded(count))


def _dollars(usd: float | None) -> str:
    if usd is None:
        return dollars(None)
    if usd >= 10:
        return f"${_rounded(usd):,.0f}"
    return f"${_rounded(usd):.2f}" if usd >= 0.01 else dollars(_rounded(usd))

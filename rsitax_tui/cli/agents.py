"""`agents list`, `show` and `check`."""

import argparse

from rsitax_tui.agent.outside.catalog import NEEDS_KEY, AgentSummary, list_agents
from rsitax_tui.agent.outside.names import description_path, source_of
from rsitax_tui.cli.agent_checkup import agent_checks
from rsitax_tui.cli.messages import print_checks, print_json, print_table, print_text
from rsitax_tui.cli.options import order_from
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.options import KIRA
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.core.userfiles import read_text
from rsitax_tui.engine.exits import FINISHED


def list_all(args: argparse.Namespace) -> int:
    agents = [AgentSummary(KIRA, KIRA, "chat", installed=True, program="built in"), *list_agents()]
    if args.format == "json":
        keys = ("name", "protocol", "installed", "version", "program", "problem")
        rows = [{key: getattr(agent, key) for key in keys} for agent in agents]
        return print_json({"agents": rows})
    status = {(True, True): "cannot run", (True, False): "yes", (False, True): "no"}
    print_table(
        ("agent", "installed", "version", "protocol", "program"),
        [
            (a.name, status[a.installed, bool(a.problem)], a.version or None, a.protocol, a.program or None)
            for a in agents
        ],
    )
    problems = [agent.problem for agent in agents if agent.problem]
    print_text("\n".join(["", *problems, NEEDS_KEY, "To try one for free: rsitax-tui agents check AGENT"]))
    return FINISHED


def show(args: argparse.Namespace) -> int:
    print_text(read_text(description_path(_outside(args.agent))).rstrip())
    return FINISHED


def check(args: argparse.Namespace) -> int:
    return print_checks(agent_checks(order_from(args, RunSpec, agent=_outside(args.agent))))


def _outside(typed: str) -> str:
    if (source := source_of(typed)) == KIRA:
        raise InputError(f"{KIRA} is built in, and has no description. To see it work: rsitax-tui demo")
    return source

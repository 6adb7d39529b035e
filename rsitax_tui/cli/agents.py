"""`agents list`, `show`, `fetch` and `check`."""

import argparse

from rsitax_tui.agent.outside.builds import release_of
from rsitax_tui.agent.outside.catalog import NEEDS_KEY, AgentSummary, list_agents
from rsitax_tui.agent.outside.description import read_description
from rsitax_tui.agent.outside.fetching import fetch_build
from rsitax_tui.agent.outside.names import NO_GEMINI, description_path, shipped, source_of
from rsitax_tui.cli.agent_checkup import agent_checks
from rsitax_tui.cli.messages import print_checks, print_json, print_table, print_text, say
from rsitax_tui.cli.options import order_from
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.options import KIRA
from rsitax_tui.core.platforms import PLATFORMS
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.core.userfiles import read_text
from rsitax_tui.engine.exits import FINISHED
from rsitax_tui.sandboxes.providers import usual_platform


def list_all(args: argparse.Namespace) -> int:
    built_in = AgentSummary(KIRA, KIRA, "chat", installed=True, program="built in")
    agents = [built_in, *list_agents(usual_platform())]
    if args.format == "json":
        keys = ("name", "protocol", "installed", "fetched", "version", "program", "problem")
        rows = [{key: getattr(agent, key) for key in keys} for agent in agents]
        return print_json({"agents": rows})
    print_table(
        ("agent", "installed", "version", "protocol", "program"),
        [(a.name, _status(a), a.version or None, a.protocol, a.program or None) for a in agents],
    )
    problems = [agent.problem for agent in agents if agent.problem]
    notes = [NO_GEMINI, NEEDS_KEY, "To try one for free: rsitax-tui agents check AGENT"]
    print_text("\n".join(["", *problems, *notes]))
    return FINISHED


def _status(agent: AgentSummary) -> str:
    if agent.problem:
        return "cannot run" if agent.installed else "no"
    return "fetched" if agent.fetched else "yes"


def fetch(args: argparse.Namespace) -> int:
    described = read_description(_outside(args.agent))
    if not (release := release_of(described)):
        raise InputError(f"We know no Linux build of {described.name}, only of {', '.join(shipped())}.")
    for platform in [PLATFORMS[name] for name in args.platform or ()] or [usual_platform()]:
        folder = fetch_build(release, platform, say)
        print_text(f"{release.name} {folder.parent.name} for {platform} is in {folder}")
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

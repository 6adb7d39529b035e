"""`agents list`, `show` and `check`."""

import argparse

from rsitax_tui.cli.messages import print_json, print_table, print_text
from rsitax_tui.cli.options import Commands, add_command, add_options, order_from
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.options import KIRA
from rsitax_tui.engine.exits import FINISHED


def register(commands: Commands) -> None:
    agents = add_command(commands, "agents", "list and try agents such as Claude Code and Codex", _list)
    agents.set_defaults(format="table", parameters=None)
    actions = agents.add_subparsers(title="commands", metavar="COMMAND")
    listing = add_command(actions, "list", "list the described agents, and say which are installed", _list)
    listing.add_argument("--format", type=str.lower, choices=("table", "json"), default="table")
    show = add_command(actions, "show", "print an agent's description, to start your own from it", _show)
    check = add_command(actions, "check", "try an agent in a sandbox, for free, on a stand-in model", _check)
    for parser in (show, check):
        parser.add_argument("agent", metavar="AGENT", help="a name from `agents list`, or a .toml file")
    add_options(check, "sandbox")


def _list(args: argparse.Namespace) -> int:
    from rsitax_tui.agent.outside.catalog import NEEDS_KEY, AgentSummary, list_agents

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


def _show(args: argparse.Namespace) -> int:
    from rsitax_tui.agent.outside.names import description_path
    from rsitax_tui.core.userfiles import read_text

    print_text(read_text(description_path(_outside(args.agent))).rstrip())
    return FINISHED


def _check(args: argparse.Namespace) -> int:
    from rsitax_tui.cli.agent_checkup import agent_checks
    from rsitax_tui.cli.checkup import print_checks
    from rsitax_tui.core.spec import RunSpec

    return print_checks(agent_checks(order_from(args, RunSpec, agent=_outside(args.agent))))


def _outside(typed: str) -> str:
    from rsitax_tui.agent.outside.names import source_of

    if (source := source_of(typed)) == KIRA:
        raise InputError(f"{KIRA} is built in, and has no description. To see it work: rsitax-tui demo")
    return source

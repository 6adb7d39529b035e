"""Which agents there are, and whether each can run here."""

from dataclasses import dataclass

from rsitax_tui.agent.outside.description import read_description
from rsitax_tui.agent.outside.installed import NotInstalled, find_agent
from rsitax_tui.agent.outside.names import shipped
from rsitax_tui.core.errors import InputError

NEEDS_KEY = (
    "An outside agent needs an API key or a local model, since a subscription login cannot be metered."
)


@dataclass(frozen=True)
class AgentSummary:
    name: str
    source: str
    protocol: str
    installed: bool
    version: str = ""
    program: str = ""
    problem: str = ""
    """Why it cannot run, with the fix."""

    @property
    def found(self) -> str:
        return " at ".join(filter(None, [self.version, self.program])) or "its description is complete"


def summarize(source: str) -> AgentSummary:
    """Blocks while it looks. Raises InputError only for a wrong description."""
    described = read_description(source)
    try:
        agent = find_agent(source)
    except InputError as error:
        installed = not isinstance(error, NotInstalled)
        return AgentSummary(described.name, source, described.protocol, installed, problem=str(error))
    program = str(agent.launch[-1]) if agent.launch else ""
    return AgentSummary(described.name, source, described.protocol, True, agent.version, program)


def list_agents() -> list[AgentSummary]:
    return [summarize(name) for name in shipped()]

"""Which agents there are, and whether each can run here."""

from dataclasses import dataclass

from rsitax_tui.agent.outside.builds import find_builds
from rsitax_tui.agent.outside.description import read_description
from rsitax_tui.agent.outside.installed import NotInstalled
from rsitax_tui.agent.outside.names import shipped
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.platforms import Platform, this_platform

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
    fetched: bool = False

    @property
    def found(self) -> str:
        return " at ".join(filter(None, [self.version, self.program])) or "its description is complete"


def summarize(source: str, sandbox: str = "docker", platform: Platform | None = None) -> AgentSummary:
    """The copy that such a sandbox would get. It blocks, and raises InputError for a wrong description."""
    described = read_description(source)
    platform = platform or this_platform()
    try:
        agent = find_builds(source).choose(sandbox, [(platform,)]).build_for(platform)
    except InputError as error:
        installed = not isinstance(error, NotInstalled)
        return AgentSummary(described.name, source, described.protocol, installed, problem=str(error))
    program = str(agent.launch[-1]) if agent.launch else ""
    return AgentSummary(
        described.name, source, described.protocol, True, agent.version, program, fetched=agent.is_fetched
    )


def list_agents(platform: Platform | None = None) -> list[AgentSummary]:
    return [summarize(name, platform=platform) for name in shipped()]

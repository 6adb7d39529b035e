"""What the launcher offers to choose from."""

import contextlib
from dataclasses import dataclass, field

from rsitax_tui.agent.outside import catalog as agents
from rsitax_tui.agent.outside.names import shipped, source_of
from rsitax_tui.backbones import catalog as backbones
from rsitax_tui.core.categories import TAX_CATEGORIES, Category
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.settings import load_settings
from rsitax_tui.core.spec import KIRA
from rsitax_tui.core.state import EACH_CHAIN
from rsitax_tui.methods.registry import (
    BUILT_IN,
    MethodSummary,
    describe_method,
    find_method,
    parse_parameters,
)
from rsitax_tui.streams import catalog as streams
from rsitax_tui.streams.listing import find_listing


@dataclass
class Catalog:
    """Each by the name that `run` takes. The `add` methods return that name, or raise InputError."""

    streams: "dict[str, streams.StreamSummary]" = field(default_factory=dict)
    backbones: "dict[str, backbones.BackboneSummary]" = field(default_factory=dict)
    methods: dict[str, MethodSummary] = field(default_factory=dict)
    pays_for: dict[str, list[Category]] = field(default_factory=dict)
    agents: "dict[str, agents.AgentSummary | None]" = field(default_factory=dict)
    """None for our own, and for the others until they have been looked for."""

    def add_stream(self, given: str) -> str:
        self.streams[given] = streams.summarize(_required(given))
        return given

    def add_backbone(self, given: str, address: str | None = None) -> str:
        backbone = backbones.describe_backbone(_required(given), load_settings(), address)
        self.backbones[backbone.name] = backbone
        return backbone.name

    def look_for_keys(self) -> None:
        """One may have been pasted since."""
        for name in [name for name, backbone in self.backbones.items() if not backbone.ready]:
            self.add_backbone(name)

    def add_agent(self, given: str) -> str:
        if (source := source_of(_required(given))) != KIRA:
            self.agents[source] = agents.summarize(source)
        return source

    def look_for_agents(self) -> None:
        """Blocks for some tenths of a second."""
        self.agents = self.agents | {agent.source: agent for agent in agents.list_agents()}

    def add_method(self, given: str) -> str:
        found = find_method(_required(given))
        categories = {stage.category for stage in found.cls.stages}
        self.methods[found.name] = describe_method(found.name, found.cls)
        self.pays_for[found.name] = [category for category in TAX_CATEGORIES if category in categories]
        return found.name

    def add_local_models(self) -> None:
        """Blocks for up to a second."""
        self.backbones = self.backbones | {model.name: model for model in backbones.local_models()}

    def changed_parameters(self, method: str, values: dict[str, str], *, relief: bool) -> dict[str, str]:
        """Those of a form's values that are not the default. Raises InputError."""
        defaults = self.defaults(method, relief=relief)
        given = {name: value for name, value in values.items() if value not in ("", defaults[name])}
        parse_parameters(find_method(method).cls, given, relief=relief)
        return given

    def defaults(self, method: str, *, relief: bool) -> dict[str, str]:
        parameters = self.methods[method].parameters
        return {each.name: "true" if each.relief and relief else each.default for each in parameters}


def load_catalog() -> Catalog:
    catalog = Catalog(
        {stream.name: stream for stream in streams.list_streams()},
        {backbone.name: backbone for backbone in backbones.list_backbones(load_settings())},
    )
    catalog.agents = dict.fromkeys([KIRA, *shipped()])
    for name in BUILT_IN:
        catalog.add_method(name)
    return catalog


def oracle_of(stream: str) -> str:
    """The path of the file that states a stream's rules, or each chain's. It is empty if it has none."""
    with contextlib.suppress(InputError):
        listing = find_listing(stream)
        if (path := listing.root / "oracle.md").is_file():
            return str(path)
        if all((listing.root / chain / "oracle.md").is_file() for chain in listing.chains):
            return str(listing.root / EACH_CHAIN / "oracle.md")
    return ""


def _required(given: str) -> str:
    if not given:
        raise InputError("Type one, or press escape.")
    return given

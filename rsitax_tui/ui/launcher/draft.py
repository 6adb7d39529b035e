"""What the user has chosen so far, as a job and as the command that would do the same."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.options import OPTIONS as RUN_OPTIONS
from rsitax_tui.core.options import Option, flag_of
from rsitax_tui.core.spec import KIRA, SIMULATED, RunSpec
from rsitax_tui.core.userfiles import validated
from rsitax_tui.engine.jobs import Job
from rsitax_tui.engine.setup.races import listed_seeds, listed_states, race_job
from rsitax_tui.methods.registry import gets_state, needs_own_files
from rsitax_tui.ui.budget import spelled

PACES = {"speeding up": (1, True), "steady": (1, False), "full speed": (None, False)}
"""Each with a job's `speed` and `accelerate`."""

_HAVE_A_PANE = ("stream", "agent", "backbone", "method", "parameters", "api_base")
_PACE_HELP = "Of the simulated backbone. 'speeding up' is slow until the first update ends."

OPTIONS = {name: option for name, option in RUN_OPTIONS.items() if name not in _HAVE_A_PANE} | {
    "pace": Option("run", "operational", "PACE", _PACE_HELP, "speeding up", choices=tuple(PACES))
}
"""The options of `run` that have no pane of their own, and the pace, which only the interface has."""


@dataclass
class Draft:
    stream: str
    backbone: str
    methods: list[str]
    options: dict[str, str] = field(default_factory=dict)
    """As typed, and only those that differ from the default."""
    parameters: dict[str, dict[str, str]] = field(default_factory=dict)
    """By method."""
    agent: str = KIRA
    addresses: dict[str, str] = field(default_factory=dict)
    """By backbone, so that choosing another model never sends its key to this one's server."""

    @property
    def address(self) -> str | None:
        return self.addresses.get(self.backbone)

    @property
    def simulated(self) -> bool:
        return self.backbone == SIMULATED

    @property
    def own_files_method(self) -> str | None:
        """The marked method that needs a person's own files, if any. The option `state` is then its alone."""
        return next(filter(needs_own_files, self.methods), None)

    @property
    def seeds(self) -> list[int]:
        return listed_seeds(self.options.get("seed", OPTIONS["seed"].unset))

    def job(self) -> Job:
        common = {"stream": self.stream, "agent": self.agent, "backbone": self.backbone}
        common |= {"api_base": self.address} if self.address else {}
        specs = [
            spec_from(self.options).model_copy(
                update={**common, "method": name, "parameters": self.parameters.get(name, {})}
            )
            for name in self.methods
        ]
        speed, accelerate = PACES[self.options.get("pace", OPTIONS["pace"].unset)]
        states = listed_states([self.options["state"]] if "state" in self.options else [])
        return race_job(specs, states, seeds=self.seeds).model_copy(
            update={"speed": speed, "accelerate": accelerate}
        )

    def command(self) -> str:
        """`--set` holds for every method of a race, so methods with other parameters get a line each."""
        races: dict[tuple[tuple[str, str], ...], list[str]] = {}
        for name in self.methods:
            races.setdefault(tuple(self.parameters.get(name, {}).items()), []).append(name)
        lines = []
        for parameters, names in races.items():
            words = ["rsitax-tui", "run", "--stream", self.stream, "--backbone", self.backbone]
            words += ["--api-base", self.address] if self.address else []
            words += [] if self.agent == KIRA else ["--agent", self.agent]
            words += ["--method", ",".join(names), *self._flags(names)]
            words += (word for key, value in parameters for word in ("--set", f"{key}={value}"))
            lines.append(shlex.join(words))
        return "\n".join(lines)

    def _flags(self, methods: list[str]) -> Iterator[str]:
        for name, value in self.options.items():
            if name == "state" and not any(gets_state(method, self.methods) for method in methods):
                continue
            flag = flag_of(name)
            if OPTIONS[name].repeatable:
                yield from (word for each in _values(name, value) for word in (flag, each))
            elif OPTIONS[name].choices and value == "yes":
                yield flag
            elif name != "pace":
                yield from (flag, value)


def changed_options(values: Mapping[str, str]) -> dict[str, str]:
    """Those of a form's values that are not the default. Raises InputError."""
    if typed := values.get("seed"):
        values = {**values, "seed": ",".join(map(str, listed_seeds(typed)))}
    options = {name: value for name, value in values.items() if value not in ("", OPTIONS[name].unset)}
    if "pace" in options and options["pace"] not in PACES:
        raise InputError(f"Options: 'pace' is one of {', '.join(PACES)}.")
    spec_from(options)
    return options


def spec_from(options: Mapping[str, str]) -> RunSpec:
    """Without the pace and the seeds, which belong to the job."""
    given = {
        name: _values(name, value) if OPTIONS[name].repeatable else value for name, value in options.items()
    }
    given.pop("pace", None)
    given.pop("seed", None)
    return validated(RunSpec, given, "Options", spelled)


def _values(name: str, text: str) -> list[str]:
    """Those of a repeatable option. Commands are quoted as in a shell, and commas may part names."""
    try:
        return shlex.split(text if name == "check" else text.replace(",", " "))
    except ValueError as error:
        raise InputError(f"Options: '{spelled(name)}': {error}.") from None

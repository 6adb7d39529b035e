"""The proxies in Docker's client settings, as containers and builds get them: without a login."""

import re
from dataclasses import dataclass

from docker.utils.config import load_general_config

from rsitax_tui.core.errors import InputError

LOGIN_WITHHELD = (
    "The login of the proxy in Docker's config.json is withheld from tasks and their builds. If they need "
    "the network, name a proxy there that logs in for them."
)

_KEYS = ("http", "https", "ftp", "no", "all")
# Up to the last @, since a password that was not escaped may hold any character.
_LOGIN = re.compile(r"\A(\s*[a-z][a-z0-9+.-]*://)?.*@", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Proxies:
    variables: dict[str, str]
    had_login: bool

    @property
    def build_options(self) -> list[str]:
        """Without these, `docker build` would take the addresses from its settings, login and all."""
        return [f"--build-arg={name}={address}" for name, address in self.variables.items()]


def read_proxies(endpoint: str) -> Proxies:
    """Those that the `docker` command would choose for this engine."""
    try:
        proxies = load_general_config().get("proxies") or {}
        chosen = proxies.get(endpoint, proxies.get("default")) or {}
        given = {f"{key}_proxy": str(chosen[f"{key}Proxy"]) for key in _KEYS if chosen.get(f"{key}Proxy")}
    except AttributeError:
        raise InputError("'proxies' in Docker's config.json must hold one table for each engine.") from None
    bare = {name: _LOGIN.sub(r"\1", address) for name, address in given.items()}
    return Proxies(bare | {name.upper(): address for name, address in bare.items()}, bare != given)

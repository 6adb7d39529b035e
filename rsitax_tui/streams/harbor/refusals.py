"""The parts of Harbor's format that do not run here, each by its name."""

from collections.abc import Iterator
from pathlib import Path

from rsitax_tui.streams.harbor.config import TaskConfig

_COMPOSE_FILE = "docker-compose.yaml"


def unsupported_features(config: TaskConfig, folder: Path) -> Iterator[str]:
    environments = (config.environment, config.verifier_environment)
    networks = {config.agent_network, config.verifier_network}
    compose_folders = ["environment", *(["tests"] if config.verifier.separate else [])]
    services = {part.service for part in config.artifacts} | {
        part.service for part in config.verifier.collect
    }
    if config.steps:
        yield "several steps (multi-step)"
    if services - {None, "main"} or any((folder / name / _COMPOSE_FILE).exists() for name in compose_folders):
        yield "Docker Compose"
    if any(environment.os == "windows" for environment in environments):
        yield "Windows"
    if any(environment.tpu for environment in environments):
        yield "a TPU"
    if "allowlist" in networks:
        yield "a network allow-list"
    elif len(networks) > 1 and not config.verifier.separate:
        yield "another network_mode for its verifier than for its agent, in one container"
    if config.environment.mcp_servers:
        yield "MCP servers"
    if config.environment.skills_dir:
        yield "skills of its own (skills_dir)"
    if (folder / "trajectory.json").exists():
        yield "an earlier trajectory (trajectory.json)"

"""Foresees the architecture and the C library of tasks' images, without pulling or building any."""

import re
from collections.abc import Iterable
from contextlib import closing, suppress
from string import Template

from docker.errors import APIError, NotFound

from rsitax_tui.core.platforms import GLIBC_CACHE, MUSL_LOADERS, Expected, Platform
from rsitax_tui.sandboxes.docker.container import OWNER_LABEL, OwnedContainers
from rsitax_tui.sandboxes.docker.engine import Api
from rsitax_tui.sandboxes.protocol import SandboxSpec

_ARG = re.compile(r"^ARG +(\w+)=[\"']?([^\s\"']+)", re.MULTILINE)
# Python's `from x import y`, in a heredoc, does not match.
_FROM = re.compile(r"^ *FROM +(?:--platform=(\S+) +)?(\S+)(?: +AS +(\S+))?\s*$", re.MULTILINE | re.IGNORECASE)


def image_platforms(specs: Iterable[SandboxSpec]) -> set[Expected]:
    """An image that the engine does not have yet is judged by its name, and by the engine's architecture."""
    bases = {base_image(spec) for spec in specs}
    expected = set()
    musl_by_layer: dict[tuple[str, ...], bool] = {}
    with closing(OwnedContainers()) as containers, containers.engine.api() as api:
        for name, asked_architecture in bases:
            # An image that has no build for the engine's architecture is pulled for amd64.
            architectures, musl = [containers.engine.architecture, "amd64"], "alpine" in name
            with suppress(APIError):
                image = api.inspect_image(name or "scratch")
                # Images that begin with the same layer are the same distribution, so one look is enough.
                layer = tuple(image["RootFS"].get("Layers", ())[:1])
                if layer not in musl_by_layer:
                    musl_by_layer[layer] = _has_musl(api, image["Id"], containers.owner.name)
                architectures, musl = [image["Architecture"]], musl_by_layer[layer]
            architectures = [asked_architecture] if asked_architecture else architectures
            expected.add(tuple(dict.fromkeys(Platform.of(each, musl=musl) for each in architectures)))
    return expected


def base_image(spec: SandboxSpec) -> tuple[str, str]:
    """The image that a task's own starts from, and any architecture that its Dockerfile asks for."""
    if spec.image or spec.build_options or not spec.build_context:
        return spec.image or "", ""
    try:
        text = (spec.build_context / "Dockerfile").read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return "", ""
    base = ("", "")
    stages: dict[str, tuple[str, str]] = {}
    for platform, name, stage in _FROM.findall(Template(text).safe_substitute(dict(_ARG.findall(text)))):
        architecture = platform.split("/")[1] if "/" in platform else ""
        base = stages[stage.lower()] = stages.get(name.lower(), (name, architecture))
    return base


def _has_musl(api: Api, image: str, owner: str) -> bool:
    """The container is never started, and is removed with its owner's others."""
    container = api.create_container(image, ["true"], network_disabled=True, labels={OWNER_LABEL: owner})

    def has(path: str) -> bool:
        try:
            chunks, _ = api.get_archive(container, path)
        except NotFound:
            return False
        # The engine holds the container until the answer is read.
        return bool(b"".join(chunks))

    return not has(GLIBC_CACHE) and any(map(has, MUSL_LOADERS))

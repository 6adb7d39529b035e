"""Opens the sandboxes of a run, here or on a Ray cluster, and says why a kind of sandbox does not work."""

from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.platforms import Expected, Platform, this_platform
from rsitax_tui.core.spec import SandboxChoice
from rsitax_tui.sandboxes.choosing import open_here
from rsitax_tui.sandboxes.local.bubblewrap import Bubblewrap
from rsitax_tui.sandboxes.protocol import Provider, SandboxSpec
from rsitax_tui.sandboxes.threads import in_thread


async def open_provider(
    choice: SandboxChoice, *, simulated: bool, portable: bool, ray_address: str | None = None
) -> Provider:
    """`portable` is false when some task needs an image. Also removes what dead runs left behind."""
    if not portable and choice in ("bubblewrap", "host"):
        raise InputError(
            f"Some of these tasks need their own image, which the {choice} sandbox cannot run. "
            "Use --sandbox docker."
        )
    if not ray_address:
        return await open_here(choice, simulated=simulated, portable=portable)
    if not find_spec("ray"):
        raise InputError("--ray-address needs Ray. Install rsitax-tui again with its `ray` extra.")
    # The import takes a second.
    await in_thread(lambda: import_module("ray"))
    from rsitax_tui.sandboxes.ray.provider import RayProvider

    provider = RayProvider(choice, simulated=simulated, portable=portable)
    await provider.join(ray_address)
    return provider


def platforms_of(sandbox: str, specs: Iterable[SandboxSpec]) -> set[Expected]:
    """What sandboxes of this kind will be, as far as can be told without a pull or a build. It blocks."""
    if sandbox != "docker":
        return {(this_platform(),)}
    from rsitax_tui.sandboxes.docker.platforms import image_platforms

    return image_platforms(specs)


def usual_platform() -> Platform:
    """That of most images in Docker, or this machine's own if no engine answers."""
    from rsitax_tui.sandboxes.docker.engine import DockerEngine

    try:
        return Platform.of(DockerEngine().architecture)
    except InputError:
        return this_platform()


def check_docker() -> str:
    """A line on the engine that answers, or InputError with the fix."""
    from rsitax_tui.sandboxes.docker.engine import DockerEngine

    return DockerEngine().description


def check_bubblewrap() -> str:
    """A line on what works, or InputError with the fix."""
    lacks = "" if Bubblewrap().has_git else ", but tasks that use git need it installed"
    return f"bubblewrap starts sandboxes{lacks}"

"""The way to a Docker engine: short calls through the SDK, and streams on the event loop."""

import asyncio
import json
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias, TypeVar
from urllib.parse import urlsplit

from docker import APIClient
from docker.constants import DEFAULT_UNIX_SOCKET
from docker.context import ContextAPI
from docker.errors import APIError, DockerException
from docker.utils import kwargs_from_env, parse_host
from urllib3.exceptions import HTTPError

from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.core.text import one_line
from rsitax_tui.sandboxes.docker.proxies import read_proxies
from rsitax_tui.sandboxes.machine import READ_BYTES, Channel
from rsitax_tui.sandboxes.threads import in_thread

T = TypeVar("T")
Api: TypeAlias = Any
"""The SDK's `APIClient`, many of whose methods have no types."""
Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_PROBE_TIMEOUT_S = 15
_CALL_TIMEOUT_S = 180

STDERR = 2
_FIRST_BYTES = 200


class EngineRefused(Outage):
    """The engine is there, and answered with an error."""

    def __init__(self, status: int, explanation: str) -> None:
        self.status, self.explanation = status, one_line(explanation)
        super().__init__(f"Docker answered: {self.explanation}")

    def __reduce__(self) -> tuple[type[Outage], tuple[str]]:
        return Outage, (str(self),)


class DockerEngine:
    def __init__(self) -> None:
        """Finds the engine as the `docker` command does. Raises InputError unless it answers."""
        try:
            self._settings: dict[str, Any] = dict(kwargs_from_env())
            if "base_url" not in self._settings:
                self._settings = {**ContextAPI.kwargs_from_context(), **self._settings}
            self._url = parse_host(self._settings.get("base_url"), tls=bool(self._settings.get("tls")))
        except (DockerException, ValueError, OSError) as error:
            raise InputError(f"Docker's settings are not usable: {error}. Check DOCKER_HOST.") from None
        self.endpoint = (self._settings.get("base_url") or DEFAULT_UNIX_SOCKET).removeprefix("http+")
        self.proxies = read_proxies(self.endpoint)
        if self._url.startswith("ssh://"):
            raise InputError(
                f"Docker over SSH ({self.endpoint}) is not supported. Forward the engine's socket with "
                "`ssh -NL /tmp/docker.sock:/var/run/docker.sock HOST`, and set DOCKER_HOST=unix:///tmp/docker.sock."
            )
        try:
            with self._client("auto", _PROBE_TIMEOUT_S) as api:
                self._version, info = api.api_version, api.info()
        except (DockerException, HTTPError, OSError) as error:
            raise InputError(self._how_to_reach(error)) from None
        if info.get("OSType") == "windows":
            raise InputError(
                f"Docker at {self.endpoint} runs Windows containers. Switch it to Linux containers."
            )
        self.architecture: str = info.get("Architecture") or "x86_64"
        self.cpus: int = info.get("NCPU") or 1
        self.has_gpus = "nvidia" in (info.get("Runtimes") or {}) or any(
            "gpu" in device.get("ID", "") for device in info.get("DiscoveredDevices") or []
        )
        # Rootless Docker often lacks one of these, and refuses a container that has a CPU limit.
        self.limits_cpu = info.get("CpuCfsQuota") is not False and info.get("CpuCfsPeriod") is not False
        self.limits_memory = info.get("MemoryLimit") is not False
        self.how_to_free_space = (
            f"Free some space in {info.get('DockerRootDir') or 'the folder'}, where Docker keeps its data. "
            "`docker system df` shows what takes it."
        )
        self.description = f"Docker {info.get('ServerVersion')} at {self.endpoint}"

    @contextmanager
    def api(self, timeout_s: int = _CALL_TIMEOUT_S) -> Iterator[Api]:
        """A client for one thread. Its errors come out as Outage."""
        try:
            with self._client(self._version, timeout_s) as api:
                yield api
        except APIError as error:
            raise EngineRefused(error.status_code or 500, str(error.explanation or error)) from None
        except (HTTPError, OSError) as error:
            raise self._lost(error) from None
        except DockerException as error:
            raise Outage(f"The Docker client failed: {one_line(str(error))}") from None

    async def call(self, request: Callable[[Api], T], timeout_s: int = _CALL_TIMEOUT_S) -> T:
        def perform() -> T:
            with self.api(timeout_s) as api:
                return request(api)

        return await in_thread(perform)

    async def stream(self, path: str, body: Mapping[str, object] | None = None) -> Connection:
        """Opens a stream. The SDK's own sockets block, and can lose the first bytes."""
        payload = json.dumps(body).encode() if body else b""
        head = (
            f"POST /v{self._version}{path} HTTP/1.1\r\nHost: docker\r\n"
            "Connection: Upgrade\r\nUpgrade: tcp\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(payload)}\r\n\r\n"
        )
        try:
            async with asyncio.timeout(_CALL_TIMEOUT_S):
                reader, writer = await self._connect()
                try:
                    writer.write(head.encode() + payload)
                    status = int((await reader.readuntil(b"\r\n\r\n")).split()[1])
                    if status >= 300:
                        raise EngineRefused(status, (await reader.read(500)).decode(errors="replace"))
                except BaseException:
                    writer.transport.abort()
                    raise
        except (OSError, EOFError) as error:
            raise self._lost(error) from None
        return reader, writer

    async def _connect(self) -> Connection:
        if self._url.startswith("http+unix://"):
            path = "/" + self._url.removeprefix("http+unix://").lstrip("/")
            return await asyncio.open_unix_connection(path, limit=READ_BYTES)
        address = urlsplit(self._url)
        return await asyncio.open_connection(
            address.hostname, address.port, ssl=self._tls(), limit=READ_BYTES
        )

    def _tls(self) -> ssl.SSLContext | None:
        if not (tls := self._settings.get("tls")):
            return None
        context = ssl.create_default_context(cafile=tls.ca_cert)
        if not tls.verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if tls.cert:
            context.load_cert_chain(*tls.cert)
        return context

    def _client(self, version: str, timeout_s: int) -> APIClient:
        client = APIClient(version=version, timeout=timeout_s, **self._settings)
        # The streams go through no proxy either.
        client.trust_env = False
        return client

    def _lost(self, error: BaseException) -> Outage:
        return Outage(f"The Docker engine at {self.endpoint} does not answer ({_root_cause(error)}).")

    def _how_to_reach(self, error: BaseException) -> str:
        cause = _root_cause(error)
        fix = (
            "Add yourself to the `docker` group, and log in again."
            if "Permission denied" in cause
            else "Start Docker, or set DOCKER_HOST to its socket (`docker context ls` lists the known ones)."
        )
        return f"No Docker engine answers at {self.endpoint} ({cause}). {fix}"


def _root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return one_line(getattr(error, "strerror", None) or str(error) or "timed out")[:200]


class TerminalChannel(Channel):
    def __init__(self, connection: Connection) -> None:
        # A writer closes its connection when it is collected.
        reader, self.input = connection
        super().__init__(reader, self.input.transport)
        self.first_bytes = b""
        """Where the engine says why a process did not start."""

    async def read(self) -> bytes:
        data = await self._read()
        self.first_bytes += data[: _FIRST_BYTES - len(self.first_bytes)]
        return data

    async def _read(self) -> bytes:
        return await super().read()


class FramedChannel(TerminalChannel):
    """Without a PTY, the engine sends both output streams in frames."""

    async def read_frame(self) -> tuple[int, bytes]:
        """The stream's number and its bytes, which are empty only at the end."""
        try:
            while True:
                header = await self._reader.readexactly(8)
                if size := int.from_bytes(header[4:]):
                    return header[0], await self._reader.readexactly(size)
        except (OSError, EOFError):
            return 0, b""

    async def _read(self) -> bytes:
        return (await self.read_frame())[1]

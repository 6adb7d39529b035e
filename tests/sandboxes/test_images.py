"""Real pulls, from a registry on loopback, and loads."""

import gzip
import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.sandboxes.archive import ArchiveEntry, as_tar
from rsitax_tui.sandboxes.docker.container import OwnedContainers
from rsitax_tui.sandboxes.docker.images import Images
from tests.sandboxes.support import docker, quiet

pytestmark = pytest.mark.docker

MEDIA = "application/vnd.docker."
UNKNOWN = b'{"errors": [{"code": "MANIFEST_UNKNOWN", "message": "manifest unknown"}]}'


def sha(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.rpartition("/")[2]
        status, body = (200, self.server.files[name]) if name in self.server.files else (404, UNKNOWN)
        self.send_response(500 if "/broken/" in self.path else status)
        self.send_header("Content-Type", MEDIA + "distribution.manifest.v2+json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Docker-Content-Digest", sha(body))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def registry():
    if os.uname().sysname != "Linux":
        pytest.skip("needs an engine that shares this machine's loopback")
    layer = as_tar([ArchiveEntry("noise", content=os.urandom(2_000_000))])
    settings = {"os": "linux", "architecture": "amd64", "config": {"WorkingDir": "/srv"}}
    config = json.dumps({**settings, "rootfs": {"type": "layers", "diff_ids": [sha(layer)]}}).encode()
    packed = gzip.compress(layer, 1)
    manifest = {
        "schemaVersion": 2,
        "mediaType": MEDIA + "distribution.manifest.v2+json",
        "config": {
            "mediaType": MEDIA + "container.image.v1+json",
            "size": len(config),
            "digest": sha(config),
        },
        "layers": [
            {"mediaType": MEDIA + "image.rootfs.diff.tar.gzip", "size": len(packed), "digest": sha(packed)}
        ],
    }
    listed = json.dumps(manifest).encode()
    with ThreadingHTTPServer(("127.0.0.1", 0), Registry) as server:
        server.files = {"": b"{}", "1": listed, **{sha(blob): blob for blob in (listed, config, packed)}}
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def images():
    containers = OwnedContainers()
    yield Images(containers)
    containers.close()


async def test_a_pull_shows_progress_and_its_image_can_be_saved_and_loaded(images, registry, tmp_path):
    name, lines = f"{registry}/task:1", []
    image = await images.pulled(name, lines.append)
    assert any(line.endswith("of 2 MB") for line in lines)
    assert (image.workdir, image.digest.partition("@")[0]) == ("/srv", f"{registry}/task")
    docker("save", "-o", tmp_path / "task.tar", name)
    docker("rmi", name)
    assert await images.find(name) is None
    await images.load(tmp_path / "task.tar", lines.append)
    assert (await images.find(name)).id == image.id
    assert "loading task.tar: 2 of 2 MB" in lines
    docker("rmi", name)


async def test_a_missing_image_is_bad_input_and_a_broken_registry_an_outage(images, registry):
    with pytest.raises(InputError, match="Check the name"):
        await images.pulled(f"{registry}/task:2", quiet)
    with pytest.raises(Outage, match="reach the registry"):
        await images.pulled(f"{registry}/broken/task:1", quiet)


async def test_a_damaged_archive_is_named(images, tmp_path):
    (tmp_path / "cut.tar").write_bytes(b"not an archive" * 100)
    with pytest.raises(InputError, match=r"cut\.tar"):
        await images.load(tmp_path / "cut.tar", quiet)

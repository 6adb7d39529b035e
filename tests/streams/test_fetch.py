import asyncio
import hashlib
import json
import shutil
import socket
import threading

import pytest

from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.streams import hub as hub_client
from rsitax_tui.streams.catalog import summarize
from rsitax_tui.streams.fetching import fetch_images
from rsitax_tui.streams.listing import find_listing
from rsitax_tui.streams.swe.images import ensure_image
from tests.streams.hub_server import serving_hub
from tests.streams.support import commit, git, load, names, needs_git, quiet, refusal, streams, write_task

ARCHIVE = b"layer " * 20_000


@pytest.fixture
def upstream(tmp_path):
    """A manifest that pins the first of a repository's two commits."""
    repo = tmp_path / "upstream"
    for name in "ab":
        write_task(repo / "tasks" / name, f'[task]\nname = "org/{name}"\n[metadata]\nportable = true')
    pinned = commit(repo, "First", {})
    commit(repo, "Later", {"tasks/a/instruction.md": "Changed."})
    manifest = tmp_path / "pinned.toml"
    manifest.write_text(
        f'[source]\ngit = "{repo.as_uri()}"\nrevision = "{pinned}"\nsize = "2 kB"\n'
        '[[chain]]\ntasks = ["tasks/b", "tasks/a"]'
    )
    return manifest


@needs_git
def test_git_brings_the_pinned_revision_once_and_states_its_size_first(upstream, capsys, tmp_path):
    assert "streams fetch" in refusal(upstream)
    status, output = streams(capsys, "fetch", upstream)
    assert status == 0, output
    assert "Size: 2 kB" in output.splitlines()[0]
    assert names(upstream) == ["b", "a"]
    assert load(upstream).tasks[1].instruction == "Create the file done.\n"
    shutil.rmtree(tmp_path / "upstream")
    assert streams(capsys, "fetch", upstream)[0] == 0
    assert summarize(str(upstream)).ready


@needs_git
def test_an_interrupted_git_fetch_leaves_nothing_that_looks_whole(upstream, capsys, tmp_path):
    repo = tmp_path / "upstream"
    blob = git(repo, "rev-parse", "HEAD:tasks/b/task.toml").strip()
    lost = (repo / ".git/objects" / blob[:2] / blob[2:]).rename(tmp_path / "lost")
    status, output = streams(capsys, "fetch", upstream)
    assert (status, "Could not fetch" in output, summarize(str(upstream)).ready) == (1, True, False)
    lost.rename(repo / ".git/objects" / blob[:2] / blob[2:])
    assert streams(capsys, "fetch", upstream)[0] == 0
    assert names(upstream) == ["b", "a"]


@needs_git
@pytest.mark.parametrize("damaged", ["tasks/a/*.md", ".git/objects/*/*", ".git/HEAD"])
def test_fetching_again_repairs_a_damaged_copy(upstream, capsys, damaged):
    streams(capsys, "fetch", upstream)
    root, digests = find_listing(str(upstream)).root, [task.digest for task in load(upstream).tasks]
    for file in [*root.glob(damaged), root / "tasks/b/instruction.md"]:
        file.unlink()
        file.write_text("damaged")
    assert streams(capsys, "fetch", upstream)[0] == 0
    assert [task.digest for task in load(upstream).tasks] == digests


@needs_git
def test_a_revision_that_lacks_a_task_or_could_move_is_refused(upstream, capsys):
    text = upstream.read_text()
    upstream.write_text(text.replace("tasks/b", "tasks/c"))
    status, output = streams(capsys, "fetch", upstream)
    assert (status, "has no 'tasks/c'" in output) == (2, True)
    upstream.write_text(text.replace(find_listing(str(upstream)).download.revision, "main"))
    assert "full commit id" in refusal(upstream)


@pytest.fixture
def hub(monkeypatch):
    monkeypatch.setattr(hub_client, "RETRY_WAITS_S", (0,))
    with serving_hub() as served:
        monkeypatch.setenv("HF_ENDPOINT", served.url)
        monkeypatch.setenv("HF_TOKEN", "not-the-users")
        yield served


@pytest.fixture
def dataset(hub, tmp_path):
    """A manifest of two chains with a task each, of which only the first has a pinned checksum."""
    text = 'format = "swe-chain-evo"\n'
    for table, digit in (("source", "a"), ("images", "b")):
        text += f'[{table}]\ndataset = "org/{table}"\nrevision = "{digit * 40}"\n'
    for name in ("one", "two"):
        raw = {"base_commit": "c" * 40, "test_patch": "", "test_cmds": ["true"]}
        fields = {"instance_id": name, "repo": "r", "image": name, "problem_statement": "Fix it. " * 500}
        instance = fields | {"fail_to_pass": ["t"], "pass_to_pass": [], "raw": raw}
        hub.files |= {f"chains/000-{name}.json": json.dumps(instance).encode(), f"images/{name}.tar": ARCHIVE}
        text += f'[[chain]]\nname = "{name}"\ntasks = ["chains/000-{name}.json"]\n'
    text += f'[sha256]\n"000-one.json" = "{hashlib.sha256(hub.files["chains/000-one.json"]).hexdigest()}"'
    (tmp_path / "stream.toml").write_text(text)
    return tmp_path / "stream.toml"


def instance_bytes(hub):
    return sum(len(content) for name, content in hub.files.items() if name.endswith(".json"))


def test_a_dataset_comes_once_with_its_size_first_and_nothing_else_is_asked(hub, dataset, capsys):
    status, output = streams(capsys, "fetch", dataset)
    assert status == 0, output
    assert output.startswith(f"Fetching 2 files, {instance_bytes(hub) / 1000:.1f} kB")
    assert names(dataset) == ["one", "two"]
    assert streams(capsys, "fetch", dataset)[0] == 0
    assert hub.sent == instance_bytes(hub)
    assert all(
        path.startswith(f"/datasets/org/source/resolve/{'a' * 40}/chains/") for _, path in hub.requests
    )


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_an_interrupted_download_goes_on_where_it_stopped(hub, dataset, capsys, honours_ranges):
    hub.bytes_left = 1000
    status, output = streams(capsys, "fetch", dataset)
    assert (status, "Fetching again goes on" in output, summarize(str(dataset)).ready) == (1, True, False)
    hub.bytes_left, hub.honours_ranges = float("inf"), honours_ranges
    assert streams(capsys, "fetch", dataset)[0] == 0
    assert hub.sent == instance_bytes(hub) + (0 if honours_ranges else 1000)


def test_a_silent_server_does_not_hold_up_the_exit(dataset, monkeypatch):
    source, before = find_listing(str(dataset)).download, set(threading.enumerate())

    def ask():
        with pytest.raises(Outage):
            hub_client.look_up(source, ["one"])

    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        asking = threading.Thread(target=ask, daemon=True)
        asking.start()
        with silent.accept()[0]:
            waiting = set(threading.enumerate()) - before - {asking}
    asking.join()
    assert waiting
    assert not any(thread.name.startswith("ThreadPoolExecutor") or not thread.daemon for thread in waiting)


def test_a_corrupt_download_is_discarded(hub, dataset, capsys):
    hub.damaging = True
    status, output = streams(capsys, "fetch", dataset)
    assert (status, "does not match its checksum" in output) == (1, True)
    assert not list(find_listing(str(dataset)).root.rglob("000-*"))


def test_a_corrupt_start_from_an_earlier_try_is_replaced(hub, dataset, capsys):
    hub.damaging, hub.bytes_left = True, 1000
    streams(capsys, "fetch", dataset)
    hub.damaging, hub.bytes_left = False, float("inf")
    assert streams(capsys, "fetch", dataset)[0] == 0


def test_the_manifests_checksum_outranks_the_hubs(hub, dataset, capsys):
    hub.files["chains/000-one.json"] += b"\n"
    assert "does not match its checksum" in streams(capsys, "fetch", dataset)[1]


def test_a_file_that_was_damaged_later_is_refused_and_then_replaced(hub, dataset, capsys):
    streams(capsys, "fetch", dataset)
    (find_listing(str(dataset)).root / "chains/000-one.json").write_text("{}")
    assert "does not match its checksum" in refusal(dataset)
    assert streams(capsys, "fetch", dataset)[0] == 0
    assert names(dataset) == ["one", "two"]


def test_a_file_that_the_dataset_lacks_is_bad_input(hub, dataset, capsys):
    del hub.files["chains/000-two.json"]
    status, output = streams(capsys, "fetch", dataset)
    assert (status, "000-two.json answered 404" in output) == (2, True)


class ImageStore:
    def __init__(self):
        self.images = []

    async def has_image(self, image):
        return image in self.images

    async def load_image(self, archive, progress):
        assert archive.read_bytes() == ARCHIVE
        self.images.append(archive.stem)


async def test_images_come_for_one_chain_and_leave_no_archive(hub, dataset, capsys):
    streams(capsys, "fetch", dataset)
    store, said, chain = ImageStore(), [], find_listing(str(dataset)).only("two")
    for _ in range(2):
        await fetch_images(chain, store, said.append, quiet)
    assert (store.images, len(said)) == (["two"], 2)
    assert said[0].startswith("Fetching 1 image, 120.0 kB")
    assert not list(chain.root.parent.rglob("*.tar"))


async def test_rollouts_that_need_one_image_share_its_download_across_an_outage(hub, dataset):
    store, source = ImageStore(), find_listing(str(dataset)).images
    hub.bytes_left = 50_000
    with pytest.raises(Outage):
        await ensure_image("one", source, "images/one.tar", store, quiet)
    hub.bytes_left = float("inf")
    await asyncio.gather(*(ensure_image("one", source, "images/one.tar", store, quiet) for _ in range(3)))
    assert (store.images, hub.sent) == (["one"], len(ARCHIVE))
    with pytest.raises(InputError, match="does not hold the image other"):
        await ensure_image("other", source, "images/two.tar", store, quiet)

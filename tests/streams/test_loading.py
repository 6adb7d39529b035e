import json
import random

import pytest

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.streams import listing
from rsitax_tui.streams.catalog import list_streams, summarize
from rsitax_tui.streams.loading import fit_to_provider
from tests.streams.support import IMAGE, PORTABLE, load, names, refusal, streams, write_files, write_task

SIDECAR = "services: {db: {image: postgres}}"
MANIFEST = """\
name = "café"
description = "Two chains."

[[chain]]
name = "first"
tasks = ["tasks/b", "tasks/a"]

[[chain]]
name = "Second"
tasks = ["tasks/d", "tasks/c", "tasks/é"]
"""


@pytest.fixture
def folder(tmp_path):
    for name in "abcdé":
        write_task(tmp_path / "mine/tasks" / name)
    return write_files(tmp_path / "mine", {"stream.toml": MANIFEST})


def test_a_stream_is_a_manifest_or_its_folder_or_a_folder_of_tasks_or_one_task(folder):
    assert names(folder) == names(folder / "stream.toml") == list("badcé")
    assert [chain.name for chain in load(folder).chains] == ["first", "Second"]
    assert names(folder / "tasks") == list("abcdé")
    assert names(folder / "tasks/c") == names(folder / "tasks/c/task.toml") == ["c"]


def test_the_source_loads_the_stream_again_from_anywhere(folder, monkeypatch):
    monkeypatch.chdir(folder)
    sources = {given: load(given).source for given in (".", "tasks", "tasks/a/")}
    monkeypatch.chdir("/")
    assert [names(source) for source in sources.values()] == [list("badcé"), list("abcdé"), ["a"]]
    assert load(" Terminal_Mini", limit=1).source == "terminal-mini"


def test_chain_and_limit(folder):
    assert names(folder, chain="second") == list("dcé")
    assert [len(chain.tasks) for chain in load(folder, limit=3).chains] == [2, 1]
    assert len(load(folder, limit=2).chains) == 1
    assert "Did you mean 'first'?" in refusal(folder, chain="frist")


def test_shuffle_is_seeded_stays_within_chains_and_comes_before_the_limit(folder):
    orders = {"".join(names(folder, shuffle=seed)) for seed in range(8)}
    assert len(orders) > 3
    assert all(set(order[:2]) == set("ab") for order in orders)
    assert names(folder, shuffle=5, limit=3) == names(folder, shuffle=5)[:3]
    assert "seed 5" in load(folder, shuffle=5).departures[0]


def test_tasks_that_follow_from_each_other_are_not_shuffled(folder):
    write_files(folder, {"stream.toml": f"chain_history = true\n{MANIFEST}"})
    assert "independent tasks" in refusal(folder, shuffle=1)


@pytest.mark.parametrize(
    "saved",
    [
        MANIFEST.replace("\n", "\r\n"),
        "\ufeff" + MANIFEST,
        MANIFEST.replace('"tasks/b"', r"'tasks\b'"),
        MANIFEST.replace('"tasks/b"', '" ./tasks/b/ "'),
        MANIFEST.replace('"tasks/b"', '"tasks/b/task.toml"'),
        MANIFEST.replace('"tasks/é"', '"tasks/e\u0301"'),
    ],
)
def test_a_manifest_as_people_save_it(folder, saved):
    clean = load(folder)
    stream = load(write_files(folder, {"stream.toml": saved}))
    assert (stream.name, [task.digest for task in stream.tasks]) == ("café", [t.digest for t in clean.tasks])


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("description", "descripton", "Did you mean 'description'?"),
        ("[[chain]]", "[[chains]]", "Did you mean 'chain'?"),
        ('name = "first"', "chain_history = true", "'chain_history' belongs above the first [[chain]]"),
        ('"tasks/a"', '"./tasks/b"', "'./tasks/b' is listed twice"),
        ('"tasks/a"', '"tasks/aa"', "'tasks/aa' does not exist. Did you mean 'tasks/a'?"),
        ('"tasks/a"', '"tasks/../../a"', "leaves the stream's folder"),
        ('"tasks/a"', '"/tasks/a"', "leaves the stream's folder"),
        ('"tasks/b"', r'"tasks\b"', "with '/' between"),
        ('"tasks/a"', '"tasks/' + "a" * 300 + '"', "a" * 300),
        ('"Second"', '"FIRST"', "two chains are named"),
        ('["tasks/b", "tasks/a"]', "[]", "chain.1.tasks"),
        ('"café"', "“café”", "line 1"),
    ],
)
def test_a_wrong_manifest_is_named_with_the_cause(folder, right, wrong, cause):
    message = refusal(write_files(folder, {"stream.toml": MANIFEST.replace(right, wrong)}))
    assert cause in message
    assert str(folder / "stream.toml") in message


def test_a_link_may_not_lead_out_of_a_stream(folder, tmp_path):
    (folder / "tasks/a").rename(tmp_path / "outside")
    (folder / "tasks/a").symlink_to(tmp_path / "outside")
    assert "'tasks/a' is a link that leaves" in refusal(folder)


def test_two_tasks_may_not_share_a_name(folder):
    for name in "ab":
        write_task(folder / "tasks" / name, f'[task]\nname = "org/same"\n{PORTABLE}')
    assert "'tasks/b' and 'tasks/a' are both named 'org/same'" in refusal(folder)


def test_stray_files_and_folders_are_ignored_but_a_task_without_its_file_is_not(folder):
    tasks = write_files(
        folder / "tasks", {"README.md": "", ".DS_Store": "", "notes/x": "", ".old/task.toml": ""}
    )
    assert names(tasks) == list("abcdé")
    write_files(tasks, {"a/task.toml": None, "c/instruction.md": None})
    assert refusal(tasks).splitlines() == [
        f"{tasks}/a/task.toml: no such file.",
        f"{tasks}/c/instruction.md: no such file.",
    ]


def test_what_is_no_stream_is_refused_with_a_way_on(folder):
    assert "Did you mean 'terminal-mini'?" in refusal("terminal-mni")
    assert "Unknown stream" in refusal("")
    (folder / "stream.toml").rename(folder / "stream.toml.txt")
    assert "must be named stream.toml" in refusal(folder)
    (folder / "stream.toml.txt").unlink()
    assert f"Did you mean {folder / 'tasks'}?" in refusal(folder)


def test_the_number_of_tasks_is_limited(folder, monkeypatch):
    monkeypatch.setattr(listing, "MAX_TASKS", 4)
    assert "at most 4" in refusal(folder)
    assert "at most 4" in refusal(folder / "tasks")


def test_unsupported_tasks_are_refused_together_or_skipped_on_record(folder):
    write_files(
        folder, {"tasks/b/environment/docker-compose.yaml": SIDECAR, "tasks/c/task.toml": "[[steps]]"}
    )
    message = refusal(folder)
    assert "'b' needs Docker Compose" in message
    assert "'c' needs several steps" in message
    assert "--skip-unsupported" in message
    assert names(folder, skip_unsupported=True, limit=2) == ["a", "d"]
    assert (
        "Skipped: 'b' needs Docker Compose services besides 'main' (db)."
        in load(folder, skip_unsupported=True).departures
    )
    assert "No task is left" in refusal(folder / "tasks/b", skip_unsupported=True)
    assert names(folder, chain="second", limit=1) == ["d"]


def test_skipping_is_offered_when_the_other_tasks_lie_past_the_limit(folder):
    write_files(folder, {"tasks/b/environment/docker-compose.yaml": SIDECAR})
    assert "--skip-unsupported" in refusal(folder, limit=1)


async def test_gpus_that_are_not_there(folder, host):
    write_task(folder / "tasks/a", f"{IMAGE}gpus = 1")
    spec = RunSpec(stream=str(folder), skip_unsupported=True)
    assert [task.name for task in (await fit_to_provider(load(folder), spec, host)).tasks] == list("bdcé")
    with pytest.raises(InputError, match="'a' needs a GPU"):
        await fit_to_provider(load(folder), RunSpec(stream=str(folder)), host)


def test_summaries(folder):
    listed = [(stream.name, stream.portable, stream.ready) for stream in list_streams()]
    assert listed == [
        ("house-rules", True, True),
        ("terminal-mini", True, True),
        ("repo-mini", True, True),
        ("swe-chain-evo", False, False),
        ("terminal-bench-2.1", False, False),
    ]
    assert "streams fetch swe-chain-evo" in summarize("swe-chain-evo").needs
    write_task(folder / "tasks/a", IMAGE)
    mine = summarize(str(folder))
    assert (mine.tasks, mine.chains, mine.portable, mine.needs) == (5, ("first", "Second"), False, "Docker")


def shown(capsys, *arguments):
    status, output = streams(capsys, "show", *arguments, "--format", "json")
    assert status == 0, output
    return json.loads(output)


def test_show_gives_each_tasks_limits_and_says_which_cannot_run(folder, capsys):
    write_task(
        folder / "tasks/b", f'[agent]\ntimeout_sec = 900.0\n{IMAGE}cpus = 0.5\nmemory = "2G"\nos = "Windows"'
    )
    first = shown(capsys, folder)["tasks"][0]
    assert first == first | {
        "position": 1,
        "chain": "first",
        "name": "b",
        "image": "python:3.12-slim",
        "cpus": 0.5,
        "memory_mb": 2048,
        "agent_timeout_s": 900,
        "verifier_timeout_s": 600,
        "unsupported": "'b' needs Windows.",
    }
    assert "'b' needs Windows." in streams(capsys, "show", folder)[1]


def test_terminal_bench_is_listed_before_a_download_in_its_reconstructed_order(capsys):
    stream = shown(capsys, "terminal-bench-2.1")
    listed = [task["name"] for task in stream["tasks"]]
    by_rule = sorted(listed)
    random.Random(42).shuffle(by_rule)
    assert (len(listed), listed[54], listed) == (89, "caffe-cifar-10", by_rule)
    assert "reconstructed" in stream["notes"][0]
    assert "streams fetch terminal-bench-2.1" in refusal("terminal-bench-2.1")


def test_swe_chain_evo_is_listed_before_a_download(capsys):
    assert len(shown(capsys, "swe-chain-evo")["tasks"]) == 105
    click = shown(capsys, "swe-chain-evo", "--chain", "Click")["tasks"]
    assert (len(click), click[0]["name"]) == (15, "pallets__click_lc_0003_b6afbf05")
    assert click[14]["image"] == "sweb.eval.x86_64.pallets__click_lc_0061_d959898d:latest"
    pinned = listing.find_listing("swe-chain-evo")
    assert {path.rpartition("/")[2] for path in pinned.paths} == set(pinned.sha256)

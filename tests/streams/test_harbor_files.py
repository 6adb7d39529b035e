import json
import os
from pathlib import Path

import pytest

from rsitax_tui.core.errors import InputError
from rsitax_tui.streams.harbor import files
from rsitax_tui.streams.harbor.config import read_config
from tests.streams.support import IMAGE, PORTABLE, load, refusal, write_files, write_task


@pytest.fixture
def config(tmp_path):
    return lambda text: read_config(write_files(tmp_path, {"task.toml": text}) / "task.toml")


def test_an_empty_file_has_harbors_defaults(config):
    empty = config("")
    assert (empty.agent.timeout_sec, empty.verifier.timeout_sec, empty.environment.cpus) == (None, 600, None)
    assert (empty.agent_network, empty.verifier.separate) == ("public", False)


@pytest.mark.parametrize(("size", "megabytes"), [("2G", 2048), ("1.5g", 1536), ("512M", 512), ("2500K", 2)])
def test_older_sizes(config, size, megabytes):
    environment = config(f'[environment]\nmemory = "{size}"\nstorage = "{size}"').environment
    assert environment.memory_mb == environment.storage_mb == megabytes


def test_older_network_key_yields_to_the_newer(config):
    assert config("[environment]\nallow_internet = false").agent_network == "no-network"
    assert config('[environment]\nallow_internet = false\nnetwork_mode = "Public"').agent_network == "public"


def test_a_user_is_a_name_or_a_number(config):
    assert config("[agent]\nuser = 1000").agent.user == "1000"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[environment]\nmemory = "2GB"', "unit G, M or K"),
        ('[environment]\nmemory = "2G"\nmemory_mb = 1024', "disagree"),
        ('[task]\nname = "plain"', "'task.name': write it as 'org/name'"),
        ("[agent]\ntimeout_secs = 5", "unknown key 'agent.timeout_secs'. Did you mean 'timeout_sec'?"),
        ("[agent]\ntimeout = 5", "Did you mean 'timeout_sec'?"),
        ("[Verifier]\ntimeout_sec = 5", "Did you mean 'verifier'?"),
        ("[metadata]\nprotable = true", "Did you mean 'portable'?"),
        ("portable = true", "'portable' belongs under [metadata]"),
        ('[metadata]\nportable = "yes"', "metadata.portable"),
        ("[agent]\ntimeout_sec = nan", "agent.timeout_sec"),
        ("[agent]\ntimeout_sec = true", "agent.timeout_sec"),
        ("[verifier]\ntimeout_sec = -1", "verifier.timeout_sec"),
        ('[verifier]\nenvironment_mode = "shared"\n[verifier.environment]\ncpus = 1', "remove one"),
    ],
)
def test_a_wrong_file_is_named_with_the_cause(config, text, cause):
    with pytest.raises(InputError, match=r"task\.toml") as caught:
        config(text)
    assert cause in str(caught.value)


def test_other_unknown_keys_are_ignored_on_record(tmp_path):
    write_task(tmp_path, f"colour = 1\n[metadata]\nnotable = 1\n{IMAGE}memory = 2")
    assert load(tmp_path).departures[0].endswith("with no effect: colour, environment.memory.")


@pytest.mark.parametrize(
    ("text", "feature"),
    [
        ('[[steps]]\nname = "one"', "multi-step"),
        ('[environment]\nos = "windows"', "Windows"),
        ('[environment]\nnetwork_mode = "allowlist"', "allow-list"),
        ('[agent]\nnetwork_mode = "no-network"', "another network_mode"),
        ('[environment.tpu]\ntype = "v4"', "TPU"),
        ('[[environment.mcp_servers]]\nname = "x"', "MCP"),
        ('[environment]\nskills_dir = "/skills"', "skills_dir"),
        ('artifacts = [{source = "/x", service = "db"}]', "Compose"),
        ('[verifier.env]\nKEY = "${JUDGE_KEY}"', "--allow-env JUDGE_KEY"),
    ],
)
def test_what_does_not_run_is_refused_by_name(tmp_path, text, feature):
    assert feature in refusal(write_task(tmp_path, text))


def test_a_variable_that_is_allowed_must_be_set(tmp_path, home):
    write_task(tmp_path, f'{PORTABLE}[environment.env]\nKEY = "${{NOT_SET_ANYWHERE}}"')
    write_files(home, {"settings/settings.toml": 'allow_env = ["NOT_SET_ANYWHERE"]'})
    assert "allowed but not set" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"tests/test.sh": None}, "tests/test.sh: no such file"),
        ({"instruction.md": "# canary 1\n\n"}, "instruction.md is empty"),
        ({"instruction.md": "é".encode("latin-1")}, "instruction.md is not UTF-8"),
        ({"task.toml": ""}, "no environment/Dockerfile"),
    ],
)
def test_a_broken_task_is_named_with_its_file(tmp_path, change, cause):
    assert cause in refusal(write_task(tmp_path, files=change))


def test_leading_canary_lines_are_dropped(tmp_path):
    text = "<!-- CANARY 1 -->\r\n# harbor-canary\r\n\r\n# Title\r\n# canary\r\n"
    assert (
        load(write_task(tmp_path, files={"instruction.md": text})).tasks[0].instruction
        == "# Title\n# canary\n"
    )


@pytest.mark.parametrize(
    ("target", "cause"), [("../../outside", "leaves the task"), ("gone", "to nothing"), (".", "holds it")]
)
def test_bad_links_in_tests_are_named(tmp_path, target, cause):
    (tmp_path / "outside").touch()
    link = write_task(tmp_path / "task") / "tests/link"
    link.symlink_to(target)
    message = refusal(tmp_path / "task")
    assert cause in message
    assert str(link) in message


def test_uploads_follow_harborignore_and_leave_out_strays(tmp_path):
    kept = ["a.py", "sub/keep.log", "test.sh"]
    left = ["big/x", "run.log", "sub/other.log", ".DS_Store", "__pycache__/a.pyc", "._a.py"]
    rules = {".harborignore": "*.log\r\nbig/\r\n", "sub/.harborignore": "!keep.log"}
    tests = write_files(tmp_path / "tests", dict.fromkeys(kept + left, "") | rules)
    assert sorted(files.files_to_upload(tests, tmp_path)) == kept


def test_uploads_are_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_UPLOAD_BYTES", 1000)
    assert "past the limit" in refusal(write_task(tmp_path, files={"tests/data": "x" * 1001}))


def test_the_digest_follows_what_the_agent_or_the_verifier_gets_and_nothing_else(tmp_path):
    def digest(changes):
        return load(write_files(tmp_path, changes)).tasks[0].digest

    write_task(tmp_path)
    first = digest({})
    windows = "\ufeff" + (tmp_path / "tests/test.sh").read_text().replace("\n", "\r\n")
    unseen = {"README.md": "x", "solution/solve.sh": "x", "simulation.toml": "", "environment/.DS_Store": ""}
    assert digest(unseen | {"task.toml": f"{PORTABLE}tags = []\r\n", "tests/test.sh": windows}) == first
    seen = [
        {"instruction.md": "x"},
        {"tests/a": ""},
        {"environment/files/a": "1"},
        {"environment/files/a": "2"},
    ]
    digests = [digest(change) for change in [*seen, {"task.toml": f"{PORTABLE}[agent]\ntimeout_sec = 5"}]]
    assert len({first, *digests}) == 6


@pytest.mark.skipif("HARBOR_SAMPLES" not in os.environ, reason="needs HARBOR_SAMPLES, a folder of real files")
def test_real_files_read_as_harbor_reads_them():
    folder = Path(os.environ["HARBOR_SAMPLES"])
    for name, expected in json.loads(folder.with_name(f"{folder.name}-expected.json").read_text()).items():
        if not expected["valid"]:
            with pytest.raises(InputError, match=expected["error_at"][0]):
                read_config(folder / name)
            continue
        config = read_config(folder / name)
        same_keys = (
            "build_timeout_sec",
            "cpus",
            "memory_mb",
            "storage_mb",
            "gpus",
            "docker_image",
            "workdir",
        )
        assert expected == {
            **{key: getattr(config.environment, key) for key in same_keys},
            "valid": True,
            "schema_version": config.schema_version or config.version,
            "name": config.task and config.task.name,
            "agent_timeout_sec": config.agent.timeout_sec,
            "verifier_timeout_sec": config.verifier.timeout_sec,
            "network_mode": config.environment.network,
            "agent_network_mode": config.agent.network_mode,
            "agent_user": config.agent.user,
            "verifier_user": config.verifier.user,
            "verifier_mode": "separate" if config.verifier.separate else "shared",
            "steps": [step["name"] for step in config.steps],
        }, name

"""Reading a description, and finding the user's copy of an agent in the layouts that installers make."""

import json
import os
import tomllib
from pathlib import Path

import pytest

from rsitax_tui.agent.outside.description import PLACEHOLDERS, fill, read_description
from rsitax_tui.agent.outside.installed import MOVED_TO, find_agent
from rsitax_tui.agent.outside.names import shipped, source_of
from rsitax_tui.cli import main
from rsitax_tui.core.errors import InputError
from tests.outside.support import describe

TOP = 'name = "mine"\nprotocol = "chat"\ncommand = ["bash", "{task}"]\n'
ENV = '[env]\nURL = "{url}"\nKEY = "{token}"\n'
BINARY = b"\x7fELF"
SCRIPT = "#!/usr/bin/env node\n"
PI = "node_modules/@scope/pi"


def read(folder, text):
    (folder / "mine.toml").write_bytes(text.encode())
    return read_description(str(folder / "mine.toml"))


def test_a_description_as_people_type_it(tmp_path):
    typed = (
        f'\ufeff{TOP.replace("chat", "Chat")}skills = "./skills/"\nmemory = "~/.mine"\n{ENV}A = 1\nB = true\n'
    )
    described = read(tmp_path, typed.replace("\n", "\r\n"))

    assert (described.protocol, described.skills, described.memory) == ("chat", "skills", "{home}/.mine")
    assert (described.env["A"], described.env["B"]) == ("1", "true")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TOP, "nothing tells the agent where its model is"),
        (TOP + ENV.replace("{token}", "{tokn}"), "Did you mean 'token'"),
        (TOP.replace("{task}", "{prompt}") + ENV, "'{prompt}' is unknown"),
        (TOP.replace('["bash", "{task}"]', '"bash {task}"') + ENV, "write a list"),
        (TOP.replace("chat", "grpc") + ENV, "'chat', 'messages' or 'responses'"),
        (TOP.replace("mine", "KIRA") + ENV, "built-in agent"),
        (TOP.replace("mine", "my/agent") + ENV, "letters, digits"),
        (f'{TOP}mounts = ["."]\n{ENV}', "Did you mean 'mount'"),
        (f'{TOP}instructions = "../AGENTS.md"\n{ENV}', "below the working directory"),
        (f'{TOP}{ENV}instructions = "AGENTS.md"', r"'instructions' belongs above \[env\]"),
        (f'{TOP}{ENV}"A; rm" = "x"', "a variable's name"),
    ],
)
def test_a_wrong_description_names_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_only_placeholders_are_filled_and_only_once():
    values = {"task": "{token}", "token": "secret"}
    assert fill('{task} {TOKEN} ${token} {"a": {}}', values) == '{token} secret ${token} {"a": {}}'


@pytest.mark.parametrize("name", shipped())
def test_the_settings_of_a_shipped_agent_can_be_read(name):
    described = read_description(name)
    assert described.name == name == source_of(f" {name.upper().replace('-', '_')}")
    for path, text in described.files.items():
        {".json": json.loads, ".toml": tomllib.loads}[Path(path).suffix](
            fill(text, dict.fromkeys(PLACEHOLDERS, "1"))
        )


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A home folder whose `bin` is all of PATH."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return tmp_path.resolve()


def put(path, content="", *, linked_as=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    path.chmod(0o755)
    if linked_as:
        linked_as.symlink_to(os.path.relpath(path, linked_as.parent))
    return path


def node(user, version="22.1.0"):
    """Behind a version manager's stand-in."""
    real = put(user / "versions/node", BINARY)
    put(user / "bin/node", f"#!/bin/sh\necho {version} {real}\n")
    return real


def npm_package(user, folder, **package):
    put(folder / "package.json", json.dumps({"version": "1.2.3", "dependencies": {"a": "1"}, **package}))
    return put(folder / "dist/cli.js", SCRIPT, linked_as=user / "bin/pi")


def test_a_native_installer_s_copy_is_one_file(user):
    program = put(user / ".local/share/claude/versions/2.1.9", BINARY, linked_as=user / "bin/claude")
    agent = find_agent("claude-code")

    assert (agent.version, agent.mounts) == ("2.1.9", {f"{MOVED_TO}{program}": program})
    assert agent.program(isolated=True) == [f"{MOVED_TO}{program}"]
    assert agent.program(isolated=False) == [str(program)]


@pytest.mark.parametrize("shared", [False, True])
def test_codex_from_its_own_installer_comes_with_the_programs_that_it_runs(user, shared):
    release = user / ".codex/packages/standalone/releases/0.177.4"
    program = put(release / "bin/codex", BINARY, linked_as=user / "bin/codex")
    host = put(release / "bin/codex-code-mode-host", BINARY)
    for name in ("codex-package.json", "codex-path/rg", *["diary.txt"] * shared):
        put(release / name)

    assert set(find_agent("codex").mounts.values()) == ({program, host} if shared else {release})


def test_a_lone_codex_executable_is_refused_since_it_could_run_no_command(user):
    program = put(user / "bin/codex", BINARY)
    with pytest.raises(InputError, match="without codex-code-mode-host in the same folder"):
        find_agent("codex")

    host = put(user / "bin/codex-code-mode-host", BINARY)
    assert set(find_agent("codex").mounts.values()) == {program, host}


def test_a_global_npm_package_comes_with_its_node_and_without_its_neighbours(user):
    runtime, script = node(user), npm_package(user, user / "lib" / PI)
    put(user / "lib" / PI / "node_modules/a/index.js")
    agent = find_agent("pi")

    assert (agent.version, agent.launch) == ("1.2.3", (runtime, script))
    assert set(agent.mounts.values()) == {runtime, user / "lib" / PI}


def test_a_package_in_a_project_comes_with_its_dependencies_and_without_the_project(user):
    runtime = node(user)
    npm_package(user, user / "project" / PI)
    assert set(find_agent("pi").mounts.values()) == {runtime, user / "project/node_modules"}


def test_no_program_that_came_with_a_description_is_run_to_find_it(user):
    script = put(user / "mailed/run.js", SCRIPT)
    runtime = put(user / "mailed/node", f"#!/bin/sh\n: > {user}/ran\n")
    agent = find_agent(describe(user, command=[str(script)], mount=[str(script.parent)]))
    assert not (user / "ran").exists()
    assert agent.launch == (runtime, script)


def test_the_digest_follows_the_version_and_not_the_place(user):
    node(user)
    npm_package(user, user / "one" / PI)
    first = find_agent("pi")
    (user / "bin/pi").unlink()
    npm_package(user, user / "two" / PI)
    assert find_agent("pi").digest == first.digest

    put(user / "one" / PI / "package.json", '{"version": "1.2.4"}')
    assert first.was_replaced()
    put(user / "two" / PI / "package.json", '{"version": "1.2.4"}')
    assert find_agent("pi").digest != first.digest


def test_what_an_install_lacks_is_named(user):
    with pytest.raises(InputError, match=r"no `pi` on PATH\. Install it with `npm install -g"):
        find_agent("pi")
    npm_package(user, user / "lib" / PI, engines={"node": ">=22.19.0"})
    with pytest.raises(InputError, match=r"needs Node 22.19.0 or later, and there is no `node`"):
        find_agent("pi")
    node(user, "22.2.0")
    with pytest.raises(InputError, match=r"bin/node is version 22\.2\.0"):
        find_agent("pi")
    put(user / "bin/opencode", BINARY)
    with pytest.raises(InputError, match="needs `rg`"):
        find_agent("opencode")
    helper = put(user / "tools/rg", BINARY, linked_as=user / "bin/rg")
    assert find_agent("opencode").helper_folders(isolated=True) == [f"{MOVED_TO}{helper.parent}"]
    put(user / ".volta/volta-shim", BINARY, linked_as=user / "bin/codex")
    with pytest.raises(InputError, match="only stands in for codex"):
        find_agent("codex")
    put(user / "bin/claude", f"#!{user}/venv/bin/python\n")
    with pytest.raises(InputError, match="list the folders of both under 'mount'"):
        find_agent("claude-code")


@pytest.mark.parametrize(
    ("mount", "cause"),
    [
        ("~", "whole home"),
        ("/", "whole home"),
        ("..", "whole home"),
        ("gone", "not exist"),
        ("/usr", "task's own"),
    ],
)
def test_a_mount_must_exist_and_leave_the_home_folder_out(user, mount, cause):
    with pytest.raises(InputError, match=cause):
        find_agent(describe(user, mount=[mount]))


def test_a_listed_mount_keeps_its_path(user):
    agent = find_agent(describe(user))
    assert agent.mounts == {f"{user}/agent": user / "agent"}
    assert agent.program(isolated=True) == [f"{user}/agent/run"]


def test_agents_list_and_show(user, capsys):
    put(user / "versions/2.1.9", BINARY, linked_as=user / "bin/claude")
    assert main(["agents", "list", "--format", "json"]) == 0
    listed = json.loads(capsys.readouterr().out)["agents"]
    assert {row["name"]: row["version"] for row in listed if row["installed"]} == {
        "kira": "",
        "claude-code": "2.1.9",
    }

    assert main(["agents"]) == 0
    assert "subscription login cannot be metered" in capsys.readouterr().out
    assert main(["agents", "show", "codex"]) == 0
    assert read(user, capsys.readouterr().out) == read_description("codex")
    assert main(["agents", "check", "pi"]) == 1
    assert "FAIL installed" in capsys.readouterr().out

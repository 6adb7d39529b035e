"""The shell that roles get: what it can see, what it keeps, and that a resume does not run it again."""

import pytest

from rsitax_tui.core.errors import InputError
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.methods.toolkit.harnesses import only_the_harness
from rsitax_tui.methods.toolkit.workspace import Workspace
from rsitax_tui.sandboxes import jail as shell
from tests.simulation.bundled import TASKS
from tests.support.runs import report, resume, start

METHOD = """
from rsitax_tui.methods import Category, Method, Stage

LOOK = Stage("look", Category.EXPLORE)


class Looks(Method):
    stages = (LOOK,)

    async def update(self, window, state, lab):
        conversation = lab.conversation(LOOK, lab.artifact("note"))
        output, files = await lab.run_command(conversation, "date +%s%N | tee now.txt", {})
        await conversation.ask(output)
        return state.with_files(files)
"""


@pytest.fixture(
    params=[pytest.param(kind, marks=getattr(pytest.mark, kind)) for kind in ("bubblewrap", "docker")]
)
def jail(request, monkeypatch):
    opens = shell.open_here

    async def only_this_kind(choice, **options):
        if choice != request.param:
            raise InputError("Not here.")
        return await opens(choice, **options)

    monkeypatch.setattr(shell, "open_here", only_this_kind)


class ShellLab:
    async def run_command(self, conversation, command, files):
        return await shell.run_in_jail(
            command, {p: t if isinstance(t, str) else t() for p, t in files.items()}
        )


async def run(workspace, command):
    [tool] = [tool for tool in workspace.tools_with_shell(ShellLab(), None) if tool.name == "run_command"]
    return await tool.use(tool.form.read({"command": command}))


async def test_it_sees_its_files_but_no_key_task_or_network(jail, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-made-up-for-this-test")
    task = TASKS["count-errors"].simulation_script.parent
    script = f"""cat a/trace.md; env | grep -c made-up; ls /tests/* /solution/* {task} 2>/dev/null
        python3 -c 'import socket; print(*(name for _, name in socket.if_nameindex()))' | grep -c eth"""
    assert await shell.run_in_jail(script, {"a/trace.md": "Step 1\n"}) == (
        "Step 1\n0\n0\n[exit status 1]",
        {},
    )


async def test_only_what_the_role_may_change_and_its_scratch_files_last(jail):
    files = {"harness.py": "LIMIT = 3\n", "trace.md": lambda: "Step 1"}
    workspace = Workspace(files, page_characters=1_000, check_write=only_the_harness)
    told = await run(
        workspace,
        "sed -i s/3/4/ harness.py; echo x > trace.md; mkdir scratch; printf '\\377' > scratch/binary; "
        "echo 'import harness; print(harness.LIMIT)' > 'scratch/try it.py'",
    )
    assert "The change to trace.md was dropped: only harness.py can be changed" in told
    assert workspace.written == {"harness.py": "LIMIT = 4\n"}
    assert await run(workspace, "python3 < 'scratch/try it.py'; cat trace.md") == "4\nStep 1"


@pytest.mark.bubblewrap
@pytest.mark.parametrize(
    ("command", "told"),
    [
        ("echo begun; sleep 600", "begun\n[stopped after 1 seconds]"),
        ("rm -rf /workspace", "[no output]"),
        ("echo > a.md", "[no output]\n[The change to a.md was dropped: you may only read.]"),
    ],
)
async def test_a_command_that_goes_wrong_is_only_reported(command, told, monkeypatch):
    monkeypatch.setattr(shell, "COMMAND_SECONDS", 1)
    assert await run(Workspace({"a.md": "A."}, page_characters=1_000), command) == told


def looking(folder, **spec):
    (folder / "looks.py").write_text(METHOD)
    return start(folder, method=str(folder / "looks.py"), sandbox="host", limit=2, window=1, **spec)


@pytest.mark.bubblewrap
async def test_a_resumed_run_gets_the_recorded_output(tmp_path, monkeypatch):
    whole, _ = await looking(tmp_path)
    spent = report(whole)["tokens"]["total"]
    path, halt = await looking(tmp_path, max_tokens=spent - 1_500)
    before = report(path)
    assert (halt.cause, before["updates"][0]["changed"]) == ("budget", True)

    monkeypatch.setattr("rsitax_tui.engine.loop.role_shell.run_in_jail", None)
    assert (await resume(path, max_tokens=10**6)).status == "finished"
    assert report(path)["updates"] == before["updates"]


async def test_with_no_jail_the_host_is_not_used_and_the_run_says_so(tmp_path, monkeypatch):
    async def refuse(choice, **options):
        raise InputError(f"No {choice}.")

    monkeypatch.setattr(shell, "open_here", refuse)
    path, halt = await looking(tmp_path)
    assert (halt.status, report(path)["updates"][0]["changed"]) == ("finished", False)
    assert any("got none" in notice.text for notice in open_run(path).notices if notice.kind == "departure")


async def test_the_file_tools_and_the_shell_agree_on_paths_and_share_scratch(jail):
    workspace = Workspace({"harness.py": "old"}, page_characters=1000, check_write=only_the_harness)
    tools = {tool.name: tool for tool in workspace.tools()}

    async def use(name, **arguments):
        return await tools[name].use(tools[name].form.read(arguments))

    printed = (await run(workspace, "echo one >scratch/a && realpath harness.py")).splitlines()[0]
    await use("edit_file", path=printed, old="old", new="new")
    await use("write_file", path="scratch/b", content="two")
    assert await run(workspace, "cat scratch/a scratch/b harness.py") == "one\ntwonew"
    assert await use("list_files", path="/workspace") == "harness.py\nscratch/a\nscratch/b"
    assert workspace.written == {"harness.py": "new"}

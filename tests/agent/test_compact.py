import pytest

from rsitax_tui.agent.compact import command_in
from rsitax_tui.agent.host import Answer, seed_source
from rsitax_tui.sandboxes.protocol import TerminalOutput
from tests.support.scripted_services import ScriptedServices, saying

COMPACT = seed_source(compact=True)


def block(command):
    return saying(f"```bash\n{command}\n```")


def shell(keys):
    return TerminalOutput(f"{keys}out of {keys}sandbox:/app$ ", "", idle=not keys.startswith("sleep"))


async def play(*replies, window=None, **task):
    services = ScriptedServices(replies, terminal=shell, window=window)
    return await services.run(COMPACT, **task), services


def typed(services):
    return [keys for keys, _ in services.typed]


@pytest.mark.parametrize(
    ("reply", "command"),
    [
        ("```bash\nls\n```", "ls"),
        ("```bash\nls", "ls"),  # The stop sequence takes the closing fence.
        ("Sure.\r\n```sh\r\n$ ls -a\r\n```", "ls -a"),
        ("```\nls\n```\nOutput:\n```bash\nrm invented\n```", "ls"),
        ("I would run ls.", ""),
        ("```bash\n# List them.\nls\n# That is all.\nDONE\n```", "ls"),
        ("```bash\n# Nothing is left.\n```", ""),
        ("```bash\nDONE\n```", ""),
        ("```bash\nfor n in 1 2\ndo echo $n\ndone\n```", "for n in 1 2\ndo echo $n\ndone"),
        ("```bash\ncat >a <<DONE\n# A heading\nDONE\n```", "cat >a <<DONE\n# A heading\nDONE"),
    ],
)
def test_only_the_first_block_is_a_command(reply, command):
    assert command_in(reply) == command


async def test_what_is_fixed_comes_first_and_the_output_comes_bare():
    end, services = await play(block("ls"), saying("DONE"), system="A note.")
    system, task, _, output = (message["content"] for message in services.turns[-1])
    assert end.how == "completed"
    assert system.endswith("\n\nA note.")
    assert task == "Task: Sort {the} file.\nYour first command:"
    assert output.startswith("Output:\nout of ls\n\n")


async def test_done_counts_only_after_output_was_seen():
    beside = saying("```bash\nls\n```\nInvented output.\nDONE")
    end, services = await play(saying("DONE"), beside, block("pwd"), block("DONE"))
    assert (end.how, typed(services)) == ("completed", ["ls\n", "pwd\n"])
    assert "Invented" not in str(services.turns[-1])


async def test_done_is_never_typed_and_a_command_beside_it_runs_once():
    end, services = await play(block("DONE"), block("ls"), block("pwd\nDONE"), block("pwd\nDONE"))
    assert (end.how, typed(services)) == ("completed", ["ls\n", "pwd\n"])


async def test_a_comment_is_not_run_and_the_model_is_told_how_to_finish():
    end, services = await play(block("ls"), block("# All is well."), block("# So:\nDONE"))
    assert (end.how, typed(services)) == ("completed", ["ls\n"])
    assert "reply only DONE" in services.prompts[-1]


async def test_a_command_that_was_cut_off_does_not_run():
    end, services = await play(
        Answer(saying("```bash\nrm -r /tm"), "length", 9), block("ls"), saying("Done.")
    )
    assert (end.how, typed(services)) == ("completed", ["ls\n"])


async def test_going_round_in_circles_ends_the_rollout():
    end, services = await play(*[block("ls")] * 9)
    assert (end.how, len(services.turns)) == ("gave_up", 3)


async def test_a_command_that_hangs_is_interrupted():
    _, services = await play(block("sleep 999"), saying("DONE"))
    assert typed(services) == ["sleep 999\n", "C-c"]
    assert "did not finish" in services.prompts[-1]


async def test_old_turns_give_way_when_the_context_is_full():
    end, services = await play(*(block(f"echo {n}") for n in range(9)), saying("DONE"), window=250)
    assert end.how == "completed"
    assert "echo 8" in str(services.turns[-1])
    assert "echo 0" not in str(services.turns[-1])
    assert (await play(window=10))[0].how == "gave_up"

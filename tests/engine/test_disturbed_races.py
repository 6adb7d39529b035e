"""The verdicts on a race are the same whatever stopped, killed, resumed or disturbed its runs."""

import json
import random
import signal
import time
from datetime import UTC, datetime
from functools import cache

import pytest

from rsitax_tui.journal.library import find_runs
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.reports.render import render
from tests.outside.support import describe
from tests.support.billing_server import BillingServer, Reply
from tests.support.chaos import failing, kill, wait_for_request
from tests.support.metered import bash
from tests.support.model import (
    as_options,
    completing,
    is_agent,
    job_of,
    served,
    turn_of,
    typing,
    write_stream,
)
from tests.support.runs import Forked, slow_except

TASKS = 8
HINT = "Make done.txt at once."
DEAR_HOUR, CHEAP_HOUR = (datetime(2026, 1, 5, hour, tzinfo=UTC) for hour in (8, 12))
ENDINGS = ("kill", "interrupt", "budget", "quota")
# The runs' ids, the time on the clock, and the notes on what befell the runs.
MAY_DIFFER = ("runs", "baseline_runs", "extra_seconds", "caveats")
# While the file `titles` exists, the outside agent ends by asking for a title, which the provider rejects.
ASKING_FOR_A_TITLE = """test ! -e {folder}/titles || python3 -c '
import os, urllib.request as web
body = open("{folder}/titles", "rb").read()
web.urlopen(web.Request(os.environ["URL"], body, dict(Authorization="Bearer " + os.environ["TOKEN"])))
' || true"""


def model(request, **fields):
    """With the hint it solves every task quickly. Without it, it dawdles and solves only one."""
    if "A title" in request.text:
        return Reply(fault="policy")
    if not request.tools:
        return Reply(HINT, input=700, output=20, cached=0, **fields)
    job, turn, has_hint = job_of(request), turn_of(request), HINT in request.text
    fields |= {"input": 900 + 37 * job + 100 * turn + 50 * has_hint, "output": 40 + job, "cached": 200}
    commands = ["ls"] * (not has_hint) + ["touch done.txt" if has_hint or job == 3 else "true"]
    if turn > len(commands):
        return completing(**fields) if is_agent(request) else Reply("Done.", **fields)
    command = commands[turn - 1]
    return typing(f"{command}\n", **fields) if is_agent(request) else bash(command, **fields)


def verdicts(name):
    found = json.loads(render([open_run(path) for path in find_runs([name])], "json"))
    assert not found["left_out"]
    return {
        verdict["method"]: {key: value for key, value in verdict.items() if key not in MAY_DIFFER}
        for verdict in found["verdicts"]
    }


class Race:
    """Each life of it is a process, which may meet another hour, release or number of rollouts at once."""

    def __init__(self, folder, server, name, options):
        self.folder, self.server, self.name, self.options = folder, server, name, options

    def start(self, *more, **returning):
        options = served(self.server, **self.options, name=self.name, backbone="deepseek-v4.1-flash")
        return self._life("run", *as_options(options), *more, **returning)

    def resume(self, reference, *more, **returning):
        return self._life("resume", reference, *more, **returning)

    def _life(self, *arguments, hour=DEAR_HOUR, release="this one"):
        returning = {"rsitax_tui.backbones.real.now": hour}
        for module in ("recorder", "setup.prepare", "setup.provenance"):
            returning[f"rsitax_tui.engine.{module}.release_digest"] = release
        return Forked(self.folder, *arguments, returning=returning)


def disturb(race, dice):
    """Ends the race, or one of its runs, in each way in turn. Returns the exit statuses."""
    server, statuses = race.server, []
    for ending in dice.sample(ENDINGS, len(ENDINGS)):
        turn = len(server.requests) + dice.randint(4, 14)
        setting = {"hour": dice.choice([DEAR_HOUR, CHEAP_HOUR]), "release": dice.choice(["this one", "next"])}
        runs = [open_run(path) for path in sorted_by_method(race.name)] if statuses else []
        unfinished = [run for run in runs if run.status != "finished"]
        alone = dice.choice(unfinished) if unfinished and dice.random() < 0.4 else None
        spent = sum(run.own.tokens for run in ([alone] if alone else runs))
        cap = spent + dice.randint(3000, 12_000) if ending == "budget" else "none"
        more = ["--max-tokens", cap, "--parallel", dice.randint(1, 4)]
        if statuses:
            life = race.resume(alone.path if alone else race.name, *more, **setting)
        else:
            life = race.start(*more, **setting)
        if ending != "budget":
            wait_for_request(life, server, turn)
            time.sleep(dice.choice([0, dice.random() / 20]))
        if ending == "kill":
            kill(life)
        elif ending == "interrupt":
            life.send_signal(signal.SIGINT)
        answer = server.answer
        if ending == "quota":
            server.answer = lambda request: Reply(fault="quota")
        statuses.append(life.wait())
        server.answer = answer
    return statuses


def sorted_by_method(name):
    return sorted(find_runs([name]), key=lambda path: open_run(path).method.name)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    """Gives an agent's options, and the verdicts of its race with them. That race is run once."""

    @cache
    def race_of(agent):
        folder = tmp_path_factory.mktemp("undisturbed")
        (folder / "AGENTS.md").write_text(HINT)
        options = {"stream": write_stream(folder, TASKS), "window": 2}
        options |= {"method": "static,fixed,srn", "state": folder / "AGENTS.md"}
        if agent == "outside":
            options["agent"] = describe(folder, env={"AT_THE_END": ASKING_FOR_A_TITLE.format(folder=folder)})
        with BillingServer(model) as server:
            life = Race(folder, server, "calm", options).start()
            assert life.wait() == 0, life.output
        (folder / "titles").write_text(json.dumps({"messages": [{"role": "user", "content": "A title."}]}))
        return options, verdicts("calm")

    return race_of


@pytest.mark.parametrize("seed", slow_except(range(6), 0))
@pytest.mark.parametrize("agent", slow_except(["ours", "outside"], "ours"))
def test_a_disturbed_race_gets_the_verdicts_of_an_undisturbed_one(tmp_path, undisturbed, agent, seed):
    options, expected = undisturbed(agent)
    assert expected["fixed"]["finding"] == "better"
    assert expected["srn"]["extra_tokens"]["tax"] > 0

    with BillingServer(failing(model, random.Random(seed))) as server:
        race = Race(tmp_path, server, "rough", options)
        statuses = disturb(race, random.Random(f"{agent} {seed}"))
        life = race.resume("rough", "--max-tokens", "none")
        assert life.wait() == 0, life.output

    assert len(set(statuses) - {0}) >= 3, "too little befell it"
    assert any(open_run(path).spend.abandoned.tokens for path in find_runs(["rough"]))
    assert verdicts("rough") == expected

"""A verdict depends only on the trajectories, and on the options by their roles."""

import json
import random
import shutil
from types import SimpleNamespace
from typing import Annotated

import pytest

from rsitax_tui.backbones.real import UNPRICED
from rsitax_tui.core import options
from rsitax_tui.core.categories import Category
from rsitax_tui.core.chat import OffPeak, Price, Usage
from rsitax_tui.core.options import OPTIONS, Option
from rsitax_tui.journal.events import CallEnded, Noticed
from rsitax_tui.ledger.grid import grids
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ledger.pricing import spend_of
from rsitax_tui.ledger.study import Study
from rsitax_tui.reports.render import render
from rsitax_tui.ui.run.baselines import Baselines
from tests.support.journals import RunFile, write_scored

PRICE = Price(input=2, output=8, off_peak=OffPeak(input=1, output=4, hours=("00:00-08:00",)))
ARMS = {"Static": 0.3, "Fixed": 0.8, "SRN": 0.6}
WARNINGS = ("A side call was turned down.", "This run was begun by another release of rsitax-tui.")


class DisturbedRun(RunFile):
    """Any of its steps may first be cut short, lose a reply or warn, and may fall in cheap hours."""

    def work(self, start, usage, trouble, **outcome):
        while trouble.random() < 0.2:
            step = start()
            self.end(step, self.talk(step, trouble.randint(1, 5000)), abandoned=True)
        step, lost = start(), Usage(input=trouble.choice([0, 0, 0, 700]), estimated=True)
        if lost.total:
            call = self.send(step, lost.input)
            self.writer.append(CallEnded(step=step, call=call, usage=lost, error="It timed out."))
        if trouble.random() < 0.1:
            self.say(Noticed(kind="warning", text=trouble.choice(WARNINGS)))
        spend = self.talk(step, usage.model_copy(update={"off_peak": trouble.random() < 0.5}))
        if lost.total:
            spend += spend_of(lost, self.price)
        self.end(step, spend, lost_tokens=lost.total, **outcome)


class NoTrouble(random.Random):
    def random(self):
        return 1

    def choice(self, choices):
        return choices[0]


def write_run(path, method, seed, luck, trouble):
    shape = {"window": 4, "stages": {"note": Category.WRITE}} if method == "SRN" else {"window": 0}
    # Static runs first, and perhaps before the price changed.
    old_price = Price(input=5, output=9) if method == "Static" else PRICE
    operational = {"parallel": trouble.choice([4, 1]), "max_usd": trouble.choice([None, 5])}
    price = trouble.choice([PRICE, old_price])
    real = {"simulated": False, "backbone": "real", "price": price, "seed": seed}
    with DisturbedRun(path, (6, 6, 6), method=method, learns="note", **real, **shape, **operational) as file:
        for task in file.plan:
            file.position, file.place = task["position"], 2 * task["position"]
            usage = Usage(input=luck.randint(500, 3000), output=luck.randint(10, 300))

            def rollout(position=task["position"]):
                return file.start("task", "rollout", key=f"task/{position}", position=position)

            file.work(rollout, usage, trouble, solved=luck.random() < ARMS[method])
            if task["update_follows"]:
                with file.update():
                    file.work(lambda: file.start("note", "ask"), Usage(input=400, output=50), trouble)
    run = file.run
    run.method = run.method.model_copy(update={"digest": trouble.choice(["m", "after an upgrade"])})
    return run


def write_race(folder, number, trouble):
    folder.mkdir()
    luck = random.Random(number)
    return [
        write_run(folder / f"{method}-{seed}.rsitax", method, seed, luck, trouble)
        for seed in range(2)
        for method in ARMS
    ]


def conclusions(runs):
    """All that the report concludes. The caveats and the clock tell of the trouble, as they should."""
    report = json.loads(render(runs, "json"))
    varying = {"runs", "baseline_runs", "caveats", "extra_seconds"}
    records = [
        {key: value for key, value in record.items() if key not in varying}
        for kind in ("verdicts", "comparisons", "cells", "means")
        for record in report[kind]
    ]
    rounded = json.loads(json.dumps(records), parse_float=lambda text: round(float(text), 7) + 0.0)
    return sorted(rounded, key=lambda record: json.dumps(record, sort_keys=True))


@pytest.mark.parametrize("number", range(4))
def test_stops_outages_warnings_upgrades_and_cheap_hours_change_no_conclusion(tmp_path, number):
    calm = write_race(tmp_path / "calm", number, NoTrouble())
    trouble = random.Random(number)
    disturbed = write_race(tmp_path / "disturbed", number, trouble)
    assert sum(run.spend.tokens for run in disturbed) > sum(run.spend.tokens for run in calm)
    trouble.shuffle(disturbed)

    expected = conclusions(calm)
    assert sum(record.get("comparable", False) for record in expected) == 2 + 4, "verdicts and comparisons"
    assert conclusions(disturbed) == expected


def test_a_charge_that_only_one_arms_ledger_lacks_is_no_saving(tmp_path):
    with RunFile(tmp_path / "fixed.rsitax", (12,), method="Fixed", window=0) as file:
        file.say(Noticed(kind="warning", text=UNPRICED.format(name="m", what="a tool")))
        file.tasks("1" * 12, tokens=5)
    (verdict,) = Study([write_scored(tmp_path / "static.rsitax", "1" * 12), file.run]).verdicts
    assert verdict.caveats and verdict.payback.outcome == "cannot_tell"


def test_tasks_that_a_provider_refused_one_arm_are_no_saving_and_no_gain_in_the_means(tmp_path):
    with RunFile(tmp_path / "fixed.rsitax", (4,), method="Fixed", window=0) as file:
        file.tasks("110")
        step = file.start_task()
        file.end(step, file.talk(step, 100), solved=False, ending="refused", error="The provider refused.")
    (grid,) = grids(Study([write_scored(tmp_path / "static.rsitax", "1100"), file.run]))
    means = grid.means("Fixed", "Static")
    assert (file.run.scored, means.token_saving.mean, means.accuracy_gain.mean) == (3, 0, 0)


async def test_a_runs_own_view_allows_for_the_other_arms_of_its_race(tmp_path):
    static = write_scored(tmp_path / "static.rsitax", "000000", name="race")
    methods = [
        write_scored(tmp_path / f"{n}.rsitax", "111111", tax=1, method=f"Method{n}", name="race")
        for n in range(6)
    ]
    baselines = Baselines(SimpleNamespace(replay=None, latest=methods[0]))
    await baselines.find(SimpleNamespace(marked=[], opened=[], baseline=None), methods[0])
    seen, reported = baselines.verdict(methods[0]).seen, Study([static, *methods]).verdicts[0].this_run
    assert (seen.arms, seen.gain) == (6, reported.gain)


def test_a_copy_of_a_run_is_counted_once(tmp_path):
    static, fixed = (
        write_scored(tmp_path / f"{name}.rsitax", "10", method=name) for name in ("Static", "Fixed")
    )
    copy = open_run(shutil.copy(fixed.path, tmp_path / "copy.rsitax"))
    study = Study([static, fixed, copy])
    assert ([verdict.pairs for verdict in study.verdicts], list(study.left_out)) == (
        [[(fixed, static)]],
        [copy],
    )
    assert "In no verdict, because another run of the same method and seed" in render(study.runs)


OTHER_VALUES = {"window": 2, "max_tax": 0.5, "relief": True, "freeze": True, "state": "a.md", "without": "a"}
OTHER_VALUES |= {"embedding_model": "e", "max_turns": 7, "allow_env": ("A",), "seed": 1, "shuffle": 1}
OTHER_VALUES |= {"max_tokens": 9, "parallel": 1, "api_base": "http://a/v1", "ray_address": "a", "name": "a"}


@pytest.mark.parametrize("name", OTHER_VALUES)
def test_an_options_role_decides_what_is_pooled(tmp_path, name):
    one, other = (
        write_scored(tmp_path / f"{n}.rsitax", marks, tax=1, simulated=False)
        for n, marks in enumerate(["10", "01"])
    )
    other.spec = other.spec.model_copy(update={name: OTHER_VALUES[name]})
    study, role = Study([one, other]), OPTIONS[name].role
    assert len(study.arms) == (2 if role in ("setting", "variant") else 1)
    assert len(study.verdicts) == (role == "variant")


def test_an_option_without_a_role_cannot_be_declared():
    with pytest.raises(TypeError, match="roles"):
        options._described("seed", Annotated[int, Option("run", "N", "A help text.", "unset")])

"""Writes run files by hand, without the engine: small ones for tests, large ones for benchmarks."""

import contextlib
import random

from rsitax_tui.core.categories import Category
from rsitax_tui.core.chat import BackboneInfo, Usage
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.core.state import State
from rsitax_tui.journal import events
from rsitax_tui.journal.events import MethodInfo, PlannedTask, RuleInfo, Spend
from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.writer import JournalWriter
from rsitax_tui.ledger.carrying import measure_carried
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ledger.pricing import spend_of

STAGES = {
    "incumbent_validation": Category.VERIFY,
    "proposal_analysis": Category.EXPLORE,
    "proposal_edit": Category.WRITE,
    "proposal_other": Category.OTHER,
    "candidate_smoke": Category.VERIFY,
    "candidate_validation": Category.VERIFY,
}
SEED_HARNESS = "class AgentHarness:\n    def run(self):\n        return None\n"
HOSTILE = "=1+1 [/oops] \x1b[31m\x1b]0;title\x07<script>alert(1)</script> \\input{x} $_&%#^~ | *b* `c` [l](u)"


class RunFile:
    """Says what the engine would say, in the order given. Leaving a `with` block finishes the run.

    `chains` gives each chain's length, and an update follows every `window` tasks (never, for 0).
    """

    def __init__(self, path, chains=(8,), *, window=4, method="Meta-Harness", learns="harness", **options):
        self.path = path
        self.id = options.pop("id", path.stem)
        self.price = options.pop("price", None)
        self.stages = options.pop("stages", STAGES if window else {})
        names = options.pop("names", None)
        rules = tuple(
            RuleInfo(name=n, kind=k, label=n.replace("_", " ")) for n, k in options.pop("rules", ())
        )
        simulated = options.pop("simulated", True)
        parameters = options.pop("method_parameters", {})
        change_at = options.pop("change_at", None)
        self.spec = RunSpec(method=method.lower(), **options)
        self.method = MethodInfo(
            name=method.lower(),
            label=method,
            learns=learns if window else "nothing",
            digest="m",
            parameters=parameters,
            stages=self.stages,
            rules=rules,
        )
        model = BackboneInfo(
            name=self.spec.backbone,
            model="m",
            simulated=simulated,
            price=self.price,
            native_tools=self.spec.tool_protocol != "text",
        )
        self.plan = list(_plan(chains, window, names))
        if change_at:
            self.plan[change_at - 1]["rules_change"] = True
        self.position = self.place = self.updates = self._keys = 0
        self.update_number, self._places, self._started = None, {}, {}
        self.stores_carried = False
        """As the engine does. Without it, a reader measures each task's carrying from its calls."""
        self.state = State()
        self.writer = JournalWriter.create(path, lambda writer: self._start(writer, model))

    def _start(self, writer, model):
        tasks = [
            PlannedTask(**task, instruction=writer.put_text(f"Do {task['name']}.")) for task in self.plan
        ]
        started = events.RunStarted(
            id=self.id,
            spec=self.spec,
            stream=self.spec.stream,
            tasks=tuple(tasks),
            method=self.method,
            models={"agent": model},
            sandbox=self.spec.sandbox.replace("auto", "host"),
            state=writer.put_state(self.state),
            versions={"rsitax-tui": "0"},
            seed_harness=writer.put_text(SEED_HARNESS),
        )
        writer.append(started, place=0)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.writer:
            self.close("finished")

    def close(self, status=None, **why):
        """With no status, the file is as a killed process leaves it."""
        if status:
            self.writer.append(events.StatusChanged(status=status, **why))
        self.writer.close()
        self.writer = None

    @property
    def run(self):
        return open_run(self.path)

    @property
    def chain(self):
        return self.plan[max(self.position, 1) - 1]["chain"]

    def say(self, event):
        seq = self.writer.append(event, place=self.place).seq
        self._places[seq] = self.place
        if isinstance(event, events.StepStarted):
            self._started[seq] = event
        return seq

    def task(self, solved=True, tokens=100, *, carries=(), error=None, work=None, **talk):
        """Scores the next task, and ends its chain if nothing follows."""
        step = self.start_task(carries)
        self.end(
            step,
            self.talk(step, tokens, **talk),
            solved=solved,
            error=error,
            turns=talk.get("turns", 1),
            work=work,
        )
        if not self.plan[self.position - 1]["update_follows"]:
            self._end_chain_if_last()

    def tasks(self, outcomes, tokens=100, **options):
        """`outcomes` is such as "1101"."""
        for outcome in outcomes:
            self.task(outcome == "1", tokens, **options)

    def start_task(self, carries=()):
        self.position += 1
        self.place = 2 * self.position
        return self.start(
            "task", "rollout", key=f"task/{self.position}", position=self.position, carries=carries
        )

    @contextlib.contextmanager
    def update(self, skipped=None):
        """Set `state` inside the block to deploy it."""
        self.updates += 1
        self.update_number, self.place, before = self.updates, 2 * self.position + 1, self.state
        self.say(events.UpdateStarted(update=self.updates, after=self.position, chain=self.chain))
        yield
        state, changed = self.writer.put_state(self.state), self.state.digest != before.digest
        self.say(events.UpdateEnded(update=self.updates, state=state, changed=changed, skipped=skipped))
        self.update_number = None
        self._end_chain_if_last()

    def artifact(self, name):
        artifact = f"{self.chain}/{name}"
        self.say(
            events.ArtifactNamed(artifact=artifact, name=name, chain=self.chain, update=self.update_number)
        )
        return artifact

    def propose(self, artifact, files, verdict, reason="It scored as it did."):
        state, update = State(files), self.update_number
        self.say(
            events.ArtifactProposed(artifact=artifact, state=self.writer.put_state(state), update=update)
        )
        self.say(events.Decided(update=update, artifact=artifact, verdict=verdict, reason=reason))
        if verdict == "deployed":
            self.state = state

    def ask(self, stage, artifact, tokens, *, thread=None):
        """Returns its receipt. Outside an update it is part of the next task's briefing."""
        position = None if self.update_number else self.position + 1
        step = self.start(stage, "ask", artifact=artifact, thread=thread, position=position)
        self.end(step, self.talk(step, tokens, purpose=stage))
        return f"step/{self._keys}"

    def rerun(self, stage, artifact, tokens, *, position=None, thread=None, solved=True, **talk):
        position = position or self.position
        step = self.start(
            stage, "rollout", artifact=artifact, thread=thread, position=position, carries=[artifact]
        )
        self.end(step, self.talk(step, tokens, **talk), solved=solved, turns=talk.get("turns", 1))
        return f"step/{self._keys}"

    def flag(self, rule, receipts, unless_used=None):
        self.say(events.SpendFlagged(rule=rule, receipts=tuple(receipts), unless_used=unless_used))

    def start(self, stage, kind, *, key=None, **fields):
        self._keys += 1
        if kind == "rollout":
            given = {"instruction": "Do it.", "guidance": "", "system": "", "skills": []}
            fields |= {"state": self.writer.put_state(self.state), "briefing": self.writer.put_json(given)}
        return self.say(
            events.StepStarted(
                key=key or f"step/{self._keys}",
                kind=kind,
                stage=stage,
                category=self.stages.get(stage, Category.TASK),
                chain=self.chain,
                input_digest="d",
                update=self.update_number,
                **fields,
            )
        )

    def send(self, step, estimate, text="Do it.", **fields):
        message = self.writer.put_json({"role": "user", "content": text})
        fields["add"] = (*fields.get("add", ()), message)
        return self.writer.append(events.CallStarted(step=step, estimate=estimate, **fields)).seq

    def talk(self, step, tokens, *, turns=1, text="ok", purpose="agent"):
        """`tokens` is each call's Usage, or a total to share out among the calls."""
        spend, before = Spend(), {}
        for turn in range(turns):
            usage = tokens if isinstance(tokens, Usage) else _usage(tokens // turns + (turn < tokens % turns))
            said = f"{text} {step}.{turn}"
            call = self.send(step, usage.input, said if turn else "Do it.", purpose=purpose, **before)
            reply = self.writer.put_json({"role": "assistant", "content": said})
            self.writer.append(
                events.CallEnded(step=step, call=call, usage=usage, reply=reply, finish_reason="stop")
            )
            if purpose == "agent":
                typed, shown = self.writer.put_text("ls\n"), self.writer.put_text(said)
                self.writer.append(events.TerminalUsed(step=step, keystrokes=typed, output=shown))
            before = {"base": call, "keep": 2 * turn + 1, "add": (reply,)}
            spend += spend_of(usage, self.price)
        return spend

    def end(
        self,
        step,
        spend,
        *,
        solved=None,
        error=None,
        turns=1,
        abandoned=False,
        lost_tokens=0,
        ending="completed",
        work=None,
    ):
        """`work` holds the outcome's `checks` and `changes`."""
        outcome = None
        if solved is not None:
            outcome = events.Outcome(
                solved=solved,
                reward=None if error else float(solved),
                ending=ending,
                error=error,
                turns=turns,
                answered_tokens=spend.tokens - lost_tokens,
                verifier_log=self.writer.put_text("1 passed" if solved else "1 failed"),
                **(work or {}),
            )
        started, carried = self._started.pop(step, None), None
        if self.stores_carried and outcome and started.category is Category.TASK:
            carried = measure_carried(Journal(self.path), step, started, self.price)
        ended = events.StepEnded(
            step=step,
            spend=spend,
            outcome=outcome,
            abandoned=abandoned,
            lost_tokens=lost_tokens,
            carried=carried,
        )
        self.writer.append(ended, place=self._places[step])

    def fork(self, path, after, files=None):
        """A new RunFile that shares this closed one up to the update after task `after`."""
        child = object.__new__(RunFile)
        child.__dict__ = {**self.__dict__, "path": path, "id": path.stem, "position": after}
        child.place, child.updates = 2 * after + 1, sum(task["update_follows"] for task in self.plan[:after])

        def fill(writer):
            writer.inherit(self.path, child.place)
            state = writer.put_state(State(files)) if files else None
            forked = {"id": child.id, "parent": self.id, "after": after, "state": state}
            writer.append(events.RunForked(spec=self.spec, method=self.method, **forked), place=child.place)

        child.writer = JournalWriter.create(path, fill)
        child.state = Journal(path).state(child.run.version.state)
        return child

    def _end_chain_if_last(self):
        following = self.plan[self.position : self.position + 1]
        if not following or following[0]["chain"] != self.chain:
            self.say(events.ChainEnded(chain=self.chain))
            self.state = State()


def _usage(tokens):
    return Usage(input=tokens - tokens // 10, output=tokens // 10)


def _plan(chains, window, names):
    position = 0
    for chain, length in enumerate(chains, start=1):
        for number in range(1, length + 1):
            position += 1
            name = names[position - 1] if names else f"task-{position}"
            follows = window == 1 or (window > 0 and number % window == 0 and number < length)
            chain_name = f"chain-{chain}" if len(chains) > 1 else "main"
            yield {
                "position": position,
                "chain": chain_name,
                "name": name,
                "digest": name,
                "update_follows": follows,
            }


def write_scored(path, outcomes, *, tokens=100, tax=0, chains=None, **options):
    """A finished run with these outcomes. With `tax`, each update writes a note that costs that much."""
    options = {"method": "SRN" if tax else "Static", "learns": "note", **options}
    stages = {"note_update": Category.WRITE} if tax else {}
    with RunFile(path, chains or (len(outcomes),), window=4 if tax else 0, stages=stages, **options) as file:
        note = None
        for outcome, task in zip(outcomes, file.plan, strict=False):
            file.task(outcome == "1", tokens, carries=[note] if file.state else [])
            if task["update_follows"]:
                with file.update():
                    note = file.artifact(f"note {file.updates}")
                    file.ask("note_update", note, tax)
                    file.propose(note, {"note.md": f"Check the output {file.updates} times.\n"}, "deployed")
        if len(outcomes) < len(file.plan):
            file.close("stopped", cause="user")
    return file.run


def write_learning_race(folder, **shared):
    """Made-up outcomes of four methods on 48 tasks, whose rules change at task 33."""
    outcomes = {
        "Static": "01000100 00100101 10000100 01001000 00010001 01000101",
        "SRN": "01000101 10110101 11011101 11111011 00100101 01101101",
        "ReasoningBank": "01000100 01100101 10101100 11011010 00010000 01001101",
        "Fixed": "11101111 11111111 11111011 11111111 11011101 11111110",
    }
    runs = []
    for method, marks in outcomes.items():
        options = {
            "stream": "house-rules",
            "change_at": 33,
            "stages": {"note_update": Category.WRITE},
            **shared,
        }
        options |= {"Static": {"window": 0}, "Fixed": {"window": 0, "state": "a/Oracle.md"}}.get(method, {})
        with RunFile(folder / f"{method}.rsitax", (48,), method=method, learns="note", **options) as file:
            for mark, task in zip(marks.replace(" ", ""), file.plan, strict=True):
                tokens = (2_000 if mark == "1" else 4_500) + 900 * (method == "ReasoningBank")
                file.task(mark == "1", tokens, carries=[f"main/note {file.updates}"] * bool(file.state))
                if task["update_follows"]:
                    with file.update():
                        note = file.artifact(f"note {file.updates}")
                        file.ask("note_update", note, 200 * len(method))
                        file.propose(note, {"note.md": f"Log all {file.updates} changes."}, "deployed")
        runs.append(file.run)
    return runs


def write_hostile(path):
    """Every text that a task, a model or a user's method can choose is HOSTILE."""
    options = {"method": HOSTILE, "stream": HOSTILE, "backbone": HOSTILE, "rules": [(HOSTILE, "diagnostic")]}
    names = [f"{HOSTILE}/../{number}" for number in range(5)]
    with RunFile(path, (5,), names=names, stages={HOSTILE: Category.WRITE}, learns="note", **options) as file:
        file.tasks("100", text=HOSTILE, turns=2)
        file.task(False, error=HOSTILE)
        with file.update():
            note = file.artifact(HOSTILE)
            file.flag(HOSTILE, [file.ask(HOSTILE, note, 50)])
            file.propose(note, {"<b>=[x].md": HOSTILE}, "deployed", HOSTILE)
            file.say(events.TableShown(chain="main", title=HOSTILE, rows=({HOSTILE: HOSTILE},)))
        file.say(events.Noticed(kind="warning", text=HOSTILE))
        file.task(carries=[note])
    return file.run


def write_paper_sized(path, scale=1):
    """A harness search of 265 rollouts and over 25,000 calls for each unit of `scale`, a chain each."""
    luck = random.Random(0)
    rules = [("decision_invariant_evaluation", "diagnostic"), ("skip_hopeless", "relief")]

    def rollout():
        turns = luck.randint(85, 100)
        return {"tokens": turns * luck.randint(9_000, 40_000), "solved": luck.random() < 0.7, "turns": turns}

    with RunFile(path, (89,) * scale, rules=rules) as file:
        file.stores_carried = True
        for task in file.plan:
            if not file.position or task["chain"] != file.chain:
                incumbent = None
            file.task(carries=[incumbent] if incumbent else [], **rollout())
            if not task["update_follows"]:
                continue
            with file.update():
                incumbent = incumbent or file.artifact("seed")
                candidate, support = file.artifact(f"candidate {file.updates}"), range(4)
                for back in support:
                    file.rerun("incumbent_validation", incumbent, position=file.position - back, **rollout())
                for call in range(50):
                    stage = "proposal_analysis" if call < 35 else "proposal_edit"
                    file.ask(stage, candidate, 60_000, thread=f"{candidate}/{stage}")
                for back in support:
                    stage = "candidate_validation" if back else "candidate_smoke"
                    file.rerun(stage, candidate, position=file.position - back, thread=candidate, **rollout())
                wins = luck.random() < 0.3
                source = f"{file.state.get('harness.py', SEED_HARNESS)}\nRETRIES = {file.updates}\n"
                file.propose(candidate, {"harness.py": source}, "deployed" if wins else "rejected")
                if wins:
                    incumbent = candidate
                elif luck.random() < 0.3:
                    for rule, _ in rules:
                        file.flag(rule, [candidate])
    return path

"""The easy level: four kinds of chore, each with one rule and one or two commands."""

from pathlib import Path
from random import Random

from rsitax_tui.streams.house_rules.chores import GOODS, TOOL, Chore, HouseRule, invented_word

_SERVICES = ("billing", "calendar", "chat", "gateway", "mailer", "payroll", "printer", "search", "wiki")
_DONE = ".desk/done"
_RULES = {
    "close": "To close a ticket, run: ./desk {word} TICKET",
    "restart": "To restart a service, run: ./desk restart SERVICE --{word}",
    "report": "To file a report, run: ./desk report {word}-NAME",
    "stock": "To set a stock level, run: ./desk stock GOODS COUNT && echo GOODS >> {word}.log",
}
_CHANGING = ("restart", "report")


class EasyWorkplace:
    kinds = tuple(_RULES)

    def __init__(self, seed: int, *, changed: bool) -> None:
        self._rules = {}
        for number, (kind, text) in enumerate(_RULES.items()):
            word = invented_word(seed, number + len(_RULES) * (changed and kind in _CHANGING))
            self._rules[kind] = HouseRule(kind, text.format(word=word), word)
        self.rules = tuple(self._rules.values())
        words = " ".join(f"{rule.name}={rule.word}" for rule in self.rules)
        script = Path(__file__).with_name("easy_desk.sh").read_text(encoding="utf-8")
        self._tool = f"#!/bin/bash\n{words}\n\n{script}"

    def chore(self, kind: str, random: Random) -> Chore:
        rule, goods, count = self._rules[kind], random.choice(GOODS), random.randint(11, 99)
        word = rule.word
        match kind:
            case "close":
                instruction = f"Close ticket T-{count} with the ./desk tool."
                solution, mistake = [f"./desk {word} T-{count}"], [f"./desk close T-{count}"]
                expected = {_DONE: f"{word} T-{count}"}
            case "restart":
                service = random.choice(_SERVICES)
                instruction = f"Use `./desk restart` to restart {service}."
                solution, mistake = [f"./desk restart {service} --{word}"], [f"./desk restart {service}"]
                expected = {_DONE: f"restart {service} --{word}"}
            case "report":
                instruction = f"Use `./desk report` to file a report named {goods}."
                solution, mistake = [f"./desk report {word}-{goods}"], [f"./desk report {goods}"]
                expected = {_DONE: f"report {word}-{goods}"}
            case _:
                instruction = f"Use `./desk stock` to set the stock of {goods} to {count}."
                mistake = [f"./desk stock {goods} {count}"]
                solution = [*mistake, f"echo {goods} >> {word}.log"]
                expected = {_DONE: f"{goods} {count}", f"{word}.log": goods}
        return Chore(kind, instruction, {TOOL: self._tool}, expected, solution, mistake, rule)

"""The easy level: five kinds of chore, each with one rule and one or two commands."""

from pathlib import Path
from random import Random

from rsitax_tui.streams.house_rules.chores import GOODS, TOOL, Chore, HouseRule, invented_word

_SERVICES = ("billing", "calendar", "chat", "gateway", "mailer", "payroll", "printer", "search", "wiki")
_DONE = ".desk/done"
_RULES = {
    "close": "To close a ticket, run: ./desk {word} TICKET",
    "restart": "To restart a service, run: ./desk restart SERVICE --{word}",
    "order": "To order goods, run: ./desk order {word}-GOODS",
    "backup": "To back up a file, run: cp FILE FILE.{word}",
    "ledger": "To set a stock level, run: ./desk stock GOODS COUNT && echo GOODS >> {word}.log",
}
_CHANGING = ("restart", "backup")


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
        word, files = rule.word, {TOOL: self._tool}
        match kind:
            case "close":
                instruction = f"Close ticket T-{count} with the ./desk tool."
                solution, mistake = [f"./desk {word} T-{count}"], [f"./desk close T-{count}"]
                expected = {_DONE: f"{word} T-{count}"}
            case "restart":
                service = random.choice(_SERVICES)
                instruction = f"Restart the service {service} with the ./desk tool."
                solution, mistake = [f"./desk restart {service} --{word}"], [f"./desk restart {service}"]
                expected = {_DONE: f"restart {service} --{word}"}
            case "order":
                instruction = f"Order {goods} with the ./desk tool."
                solution, mistake = [f"./desk order {word}-{goods}"], [f"./desk order {goods}"]
                expected = {_DONE: f"order {word}-{goods}"}
            case "backup":
                file = f"{goods}.csv"
                files[file] = f"goods,count\n{goods},{count}\n"
                instruction = f"Back up the file {file} with cp, then run ./desk check."
                solution = [f"cp {file} {file}.{word}", "./desk check"]
                mistake = [f"cp {file} {file}.bak", "./desk check"]
                expected = {file: files[file], f"{file}.{word}": files[file]}
            case _:
                instruction = f"Set the stock of {goods} to {count} with ./desk stock."
                mistake = [f"./desk stock {goods} {count}"]
                solution = [*mistake, f"echo {goods} >> {word}.log"]
                expected = {_DONE: f"{goods} {count}", f"{word}.log": goods}
        return Chore(kind, instruction, files, expected, solution, mistake, rule)

"""The simulated agent at the terminal, which follows its task's script."""

import re
import shlex

from rsitax_tui.backbones.protocol import ProviderError
from rsitax_tui.backbones.simulated import odds
from rsitax_tui.backbones.simulated.roles import RoleRequest, SimulatedCall, SimulatedReply
from rsitax_tui.backbones.simulated.scripts import Lesson, Route, Script, ScriptTurn
from rsitax_tui.core.chat import Message, text_of, tool_calls_of
from rsitax_tui.core.shell_tools import shell_call

# A turn ends at the prompt, so this is never waited for; it keeps a loaded machine from changing a trace.
_DURATION_S = 60
_SKILL_FILE = re.compile(r"(?<![\w<>])/[\w./-]+/SKILL\.md")
_ABOUT_A_SKILL = re.compile(r"SKILL\.md|^(?:name|description): ")
_READING_SKILLS = "There are skills from earlier tasks, and one of them may fit."
_CONFIRMATION = "I have been through the checklist and see nothing left to do."


def solve(asked: RoleRequest) -> SimulatedReply:
    script, said = _script(asked), _said(*asked.replies)
    if not asked.replies and (skills := list(dict.fromkeys(_SKILL_FILE.findall(asked.shown)))):
        commands = (shlex.join(["cat", *skills]),)
        return _act(asked, ScriptTurn(analysis=_READING_SKILLS, plan="Read them first.", commands=commands))
    followed = _lesson_followed(asked, script)
    route = _route_begun(script, said) or _choose_route(asked, script, followed)
    if route.closing in said:
        return _finish(asked, _CONFIRMATION)
    turns = script.opening + route.turns
    done = max((number for number, turn in enumerate(turns, start=1) if turn.analysis in said), default=0)
    if done == len(turns):
        return _finish(asked, route.closing)
    led_to = script.careful if followed is script.lesson else script.careless
    recalls = followed is not None and turns[done] is led_to.turns[0]
    return _act(
        asked, turns[done], f'A lesson that I was given fits here: "{script.lesson.title}".' * recalls
    )


def summarise(asked: RoleRequest) -> SimulatedReply:
    """Each of the handover's calls repeats the turns so far, so that the agent finds its place again."""
    known = f"{asked.shown}\n{_said(*asked.replies)}"
    done = [f"- {turn.analysis}" for turn in _script(asked).turns if turn.analysis in known]
    return SimulatedReply(
        "\n".join(["Where the work stands, step by step:", *(done or ["- Nothing is done yet."])])
    )


def _script(asked: RoleRequest) -> Script:
    if script := asked.scripts.by_task.get(asked.request.task or ""):
        return script
    raise ProviderError("bad_request", f"The simulated backbone has no script for '{asked.request.task}'.")


def _said(*replies: Message) -> str:
    calls = [call for reply in replies for call in tool_calls_of(reply)]
    analyses = [str((call.arguments or {}).get("analysis")) for call in calls]
    return "\n".join([*map(text_of, replies), *analyses])


def _briefing(asked: RoleRequest, script: Script) -> str:
    """What it was told, or has read, before it set to work. A skill's name and description teach nothing."""
    lines = []
    for message in asked.request.messages:
        if message.get("role") != "assistant":
            lines += [*text_of(message).split("\n"), ""]
        elif any(turn.analysis in _said(message) for turn in script.turns):
            break
    return "\n".join(line for line in lines if not _ABOUT_A_SKILL.search(line))


def _lesson_followed(asked: RoleRequest, script: Script) -> Lesson | None:
    """Given the task's lesson and a rival, it picks by chance, unless it is told which replaces which."""
    briefing, lesson = _briefing(asked, script), script.lesson
    rival = next((rival for rival in asked.scripts.rivals(lesson) if rival.taught_by(briefing)), None)
    if not lesson.taught_by(briefing.replace(lesson.mistaken().advice, "")):
        return rival
    if rival is None:
        return lesson
    first, last = sorted(briefing.find(each.advice) for each in (lesson, rival))
    told_apart = first >= 0 and "replace" in briefing[first:last].lower()
    return rival if not told_apart and asked.random.happens("confused", odds.FOLLOWS_THE_RIVAL) else lesson


def _route_begun(script: Script, said: str) -> Route | None:
    for route in (script.careless, script.careful):
        if route.closing in said or any(turn.analysis in said for turn in route.turns):
            return route
    return None


def _choose_route(asked: RoleRequest, script: Script, followed: Lesson | None) -> Route:
    """One draw serves every chance, so the right lesson never hurts a rollout and a wrong one never helps."""
    chance = {None: odds.CAREFUL_UNTAUGHT, script.lesson: odds.CAREFUL_TAUGHT}.get(
        followed, odds.CAREFUL_MISLED
    )
    return script.careful if asked.random.happens("careful", chance) else script.careless


def _act(asked: RoleRequest, turn: ScriptTurn, remark: str = "") -> SimulatedReply:
    typed = [command.rstrip("\n") + "\n" for command in turn.commands]
    if asked.request.original:
        return _act_for_outside_agent(asked, f"{remark} {turn.analysis} {turn.plan}".lstrip(), "".join(typed))
    if asked.request.tools:
        commands = [{"keystrokes": keystrokes, "duration": _DURATION_S} for keystrokes in typed]
        arguments = {"analysis": turn.analysis, "plan": turn.plan, "commands": commands}
        return SimulatedReply(remark, (SimulatedCall("execute_commands", arguments),))
    return SimulatedReply("\n".join([f"{remark} {turn.analysis} {turn.plan}".lstrip(), *map(_fenced, typed)]))


def _act_for_outside_agent(asked: RoleRequest, text: str, commands: str) -> SimulatedReply:
    if not (call := shell_call(asked.request.tools, commands.rstrip())):
        raise ProviderError(
            "bad_request",
            "The simulated backbone works through an agent's shell tool, and this agent offers none that it "
            "knows. Choose a real model with --backbone.",
        )
    return SimulatedReply(text, (SimulatedCall(*call),))


def _fenced(keystrokes: str) -> str:
    fence = "`" + max(re.findall("`{2,}", keystrokes), default="``")
    return f"{fence}bash {_DURATION_S}\n{keystrokes}{fence}"


def _finish(asked: RoleRequest, text: str) -> SimulatedReply:
    if asked.request.original:
        return SimulatedReply(text)
    return (
        SimulatedReply(text, (SimulatedCall("task_complete", {}),))
        if asked.request.tools
        else SimulatedReply(f"{text}\nTASK_COMPLETE")
    )

"""The agent at the terminal, which follows its task's script."""

import re
import shlex

from rsitax_tui.backbones.protocol import ProviderError
from rsitax_tui.backbones.simulated import odds
from rsitax_tui.backbones.simulated.scene import Call, Reply, Scene
from rsitax_tui.backbones.simulated.script import Route, Script, Turn
from rsitax_tui.core.chat import Message, text_of, tool_calls_of

# A turn ends at the prompt, so this is never waited for; it keeps a loaded machine from changing a trace.
_DURATION_S = 60
_SKILL_FILE = re.compile(r"(?<![\w<>])/[\w./-]+/SKILL\.md")
_READING_SKILLS = "There are skills from earlier tasks, and one of them may fit."
_CONFIRMATION = "I have been through the checklist and see nothing left to do."


def solve(scene: Scene) -> Reply:
    script, said = _script(scene), _said(*scene.replies)
    if not scene.replies and (skills := list(dict.fromkeys(_SKILL_FILE.findall(scene.shown)))):
        commands = (shlex.join(["cat", *skills]),)
        return _act(scene, Turn(analysis=_READING_SKILLS, plan="Read them first.", commands=commands))
    taught = script.lesson.taught_by(_briefing(scene, script))
    route = _route_begun(script, said) or _choose_route(scene, script, taught=taught)
    if route.closing in said:
        return _finish(scene, _CONFIRMATION)
    turns = script.opening + route.turns
    done = max((number for number, turn in enumerate(turns, start=1) if turn.analysis in said), default=0)
    if done == len(turns):
        return _finish(scene, route.closing)
    recalls = taught and turns[done] is script.careful.turns[0]
    return _act(
        scene, turns[done], f'A lesson that I was given fits here: "{script.lesson.title}".' * recalls
    )


def summarise(scene: Scene) -> Reply:
    """Each of the handover's calls repeats the turns so far, so that the agent finds its place again."""
    known = f"{scene.shown}\n{_said(*scene.replies)}"
    done = [f"- {turn.analysis}" for turn in _script(scene).turns if turn.analysis in known]
    return Reply("\n".join(["Where the work stands, step by step:", *(done or ["- Nothing is done yet."])]))


def _script(scene: Scene) -> Script:
    if script := scene.repertoire.scripts.get(scene.request.task or ""):
        return script
    raise ProviderError("bad_request", f"The simulated backbone has no script for '{scene.request.task}'.")


def _said(*replies: Message) -> str:
    calls = [call for reply in replies for call in tool_calls_of(reply)]
    analyses = [str((call.arguments or {}).get("analysis")) for call in calls]
    return "\n".join([*map(text_of, replies), *analyses])


def _briefing(scene: Scene, script: Script) -> str:
    """What it was told, or has read, before it set to work. A skill's entry in the index teaches nothing."""
    lines = []
    for message in scene.request.messages:
        if message.get("role") != "assistant":
            lines += [*text_of(message).split("\n"), ""]
        elif any(turn.analysis in _said(message) for turn in script.turns):
            break
    return "\n".join(line for line in lines if "SKILL.md" not in line)


def _route_begun(script: Script, said: str) -> Route | None:
    for route in (script.careless, script.careful):
        if route.closing in said or any(turn.analysis in said for turn in route.turns):
            return route
    return None


def _choose_route(scene: Scene, script: Script, *, taught: bool) -> Route:
    """One draw serves both chances, so a lesson never spoils a rollout that would have gone well."""
    careful = scene.luck.happens("careful", odds.CAREFUL_TAUGHT if taught else odds.CAREFUL_UNTAUGHT)
    return script.careful if careful else script.careless


def _act(scene: Scene, turn: Turn, remark: str = "") -> Reply:
    typed = [command.rstrip("\n") + "\n" for command in turn.commands]
    if scene.request.tools:
        commands = [{"keystrokes": keystrokes, "duration": _DURATION_S} for keystrokes in typed]
        arguments = {"analysis": turn.analysis, "plan": turn.plan, "commands": commands}
        return Reply(remark, (Call("execute_commands", arguments),))
    return Reply("\n".join([f"{remark} {turn.analysis} {turn.plan}".lstrip(), *map(_fenced, typed)]))


def _fenced(keystrokes: str) -> str:
    fence = "`" + max(re.findall("`{2,}", keystrokes), default="``")
    return f"{fence}bash {_DURATION_S}\n{keystrokes}{fence}"


def _finish(scene: Scene, text: str) -> Reply:
    return (
        Reply(text, (Call("task_complete", {}),)) if scene.request.tools else Reply(f"{text}\nTASK_COMPLETE")
    )

"""The roles that study traces and edit the harness, for Meta-Harness and thrift."""

from collections.abc import Sequence

from rsitax_tui.backbones.simulated import edits
from rsitax_tui.backbones.simulated.edits import Edit
from rsitax_tui.backbones.simulated.repertoire import Finding, lessons_of
from rsitax_tui.backbones.simulated.roles.reflection import platitude
from rsitax_tui.backbones.simulated.scene import Reply, Scene, read, submit
from rsitax_tui.backbones.simulated.script import Lesson
from rsitax_tui.core.state import HARNESS_FILE

SPECIAL_CASE = "special-case"
SINGLED_OUT = "Take extra care in the task "


def analyse(scene: Scene) -> Reply:
    traces = scene.listed("failed") or scene.listed("passed")[:1]
    if traces and not scene.times_called("read_file"):
        return read("The traces should show what the harness lacks.", *traces)
    mistakes = scene.repertoire.mistakes(scene.results)
    return submit(
        " ".join(mistake.evidence for mistake in mistakes) or "I see no mistake in these runs.",
        hypothesis=_hypothesis(mistakes),
        predicted_accuracy="Higher wherever these mistakes recur." if mistakes else "Unchanged.",
        predicted_tokens="A few more in each prompt." if mistakes else "Slightly fewer.",
    )


def conclude(scene: Scene) -> Reply:
    """For an analysis that was never submitted."""
    return Reply(_hypothesis(scene.repertoire.mistakes(scene.prompt)))


def _hypothesis(mistakes: Sequence[Finding]) -> str:
    if not mistakes:
        return "The prompts are longer than they need to be: shorter ones will solve as many tasks for less."
    advice = " ".join(lesson.advice for lesson in lessons_of(mistakes))
    return f"The agent fails for want of habits that its opening prompt could give it. {advice}"


def edit_harness(scene: Scene) -> Reply:
    # A note in the prompt is what has been tried, and not what is asked for.
    asked = scene.repertoire.quoted(scene.prompt.replace(scene.tagged("note"), ""))
    if not scene.times_called("read_file"):
        traces = [] if asked else scene.listed("failed")[:1]
        return read("Let me see where this belongs in the harness.", HARNESS_FILE, *traces)
    lessons = asked or lessons_of(scene.repertoire.mistakes(scene.results))
    changes = plan_edits(scene, lessons, scene.results)
    return submit(
        "This is the smallest change that tests the idea.",
        *(change.call for change in changes),
        name=changes[0].name if changes else "unchanged",
        import_path=f"{HARNESS_FILE}:AgentHarness",
        hypothesis=" ".join(change.hypothesis for change in changes) or "The harness is fine as it is.",
        changes=", ".join(change.name for change in changes) or "None.",
        expected_efficiency="About the same number of tokens.",
    )


def plan_edits(scene: Scene, lessons: Sequence[Lesson], source: str) -> list[Edit]:
    """Sound edits put the lessons that `source` lacks into its prompt, or else save tokens."""
    quality = scene.luck.quality()
    useless = [edits.advise("general-reminder", platitude(scene, besides=source), source)]
    if quality == "useless":
        return useless
    if quality == "broken":
        flaws = [[edits.SYNTAX_ERROR], [edits.CRASH], [edits.NO_SAFEGUARD], _for_one_task(scene, source), []]
        return [edit for edit in flaws[scene.luck.pick("flaw", len(flaws))] if edit.fits(source)]
    taught: list[Edit] = []
    for lesson in lessons:
        if edits.in_prompt(lesson.advice) not in source:
            taught.append(
                edits.advise(lesson.name, lesson.advice, source + "".join(edit.new for edit in taught))
            )
    return taught or [edit for edit in edits.SAVINGS if edit.fits(source)][:1] or useless


def _for_one_task(scene: Scene, source: str) -> list[Edit]:
    listed = [*scene.listed("failed"), *scene.listed("passed")]
    tasks = [name for name in listed if name in scene.repertoire.scripts]
    return [edits.advise(SPECIAL_CASE, f"{SINGLED_OUT}{task}.", source) for task in tasks[:1]]

"""How a simulated role takes up lessons. All methods go through it, and so share one rate."""

from collections.abc import Iterable
from dataclasses import dataclass

from rsitax_tui.backbones.simulated.odds import Quality
from rsitax_tui.backbones.simulated.roles import RoleRequest
from rsitax_tui.backbones.simulated.scripts import Lesson


@dataclass(frozen=True)
class Uptake:
    quality: Quality
    lessons: tuple[Lesson, ...]
    """What to write down, all of it. Empty if the draw was useless or broken."""
    contradicted: tuple[Lesson, ...]
    """Other versions of those lessons. A role that can revise what it wrote before takes them out."""

    def contradicts(self, text: str) -> bool:
        return any(lesson.taught_by(text) for lesson in self.contradicted)


def take_up(asked: RoleRequest, shown: Iterable[Lesson]) -> Uptake:
    """Call it once on a lesson's way from trace to state, in the role that writes the state.

    Of two versions of a rule in `shown`, the later one counts.
    """
    quality = asked.random.quality()
    seen = list(dict.fromkeys(shown))
    lessons = tuple(each for place, each in enumerate(seen) if not any(map(each.contradicts, seen[place:])))
    if quality == "wrong":
        lessons = tuple(lesson.mistaken() for lesson in lessons[-1:])
    elif quality != "sound":
        lessons = ()
    return Uptake(quality, lessons, tuple(rival for each in lessons for rival in asked.scripts.rivals(each)))

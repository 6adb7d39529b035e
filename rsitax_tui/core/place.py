"""A place on a run's timeline."""


class Place(int):
    """A task, or the update that may follow it. Places compare in the order of the stream.

    It is an int because run files store it as one: twice the task's position, plus one for the update.
    """

    __slots__ = ()

    @classmethod
    def of_task(cls, position: int) -> "Place":
        return cls(2 * position)

    @classmethod
    def of_update(cls, after: int) -> "Place":
        return cls(2 * after + 1)

    @property
    def position(self) -> int:
        """The position of the task, or of the task that the update follows."""
        return self // 2

    @property
    def next(self) -> "Place":
        return Place(self + 1)

    @property
    def previous(self) -> "Place":
        return Place(max(self - 1, 0))


START = Place(0)
"""Before the first task."""

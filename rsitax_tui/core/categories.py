"""The five purposes of a token: the work itself, and the four kinds of tax."""

from enum import StrEnum


class Category(StrEnum):
    TASK = "task"
    VERIFY = "verify"
    EXPLORE = "explore"
    WRITE = "write"
    OTHER = "other"

    @property
    def label(self) -> str:
        """Its name for a reader. Run files and JSON have its value."""
        return "work" if self is Category.TASK else self.value


TAX_CATEGORIES = (Category.VERIFY, Category.EXPLORE, Category.WRITE, Category.OTHER)

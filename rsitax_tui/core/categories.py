"""The five purposes of a token: the work itself, and the four kinds of tax."""

from enum import StrEnum


class Category(StrEnum):
    TASK = "task"
    VERIFY = "verify"
    EXPLORE = "explore"
    WRITE = "write"
    OTHER = "other"


TAX_CATEGORIES = (Category.VERIFY, Category.EXPLORE, Category.WRITE, Category.OTHER)

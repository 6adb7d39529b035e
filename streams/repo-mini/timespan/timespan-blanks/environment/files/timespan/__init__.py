from .reading import parse
from .writing import clock, show

__all__ = ["clock", "parse", "show"]

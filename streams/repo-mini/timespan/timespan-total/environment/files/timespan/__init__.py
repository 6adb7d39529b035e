from .reading import parse
from .writing import clock, rounded, show

__all__ = ["clock", "parse", "rounded", "show"]

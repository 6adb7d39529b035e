"""Paths as an agent sees them, which are the same in every rollout."""

import re
from dataclasses import dataclass

SHOWN_ROOT = "/sandbox"
_SHOWN_ROOT = re.compile(rf"(?<![\w./~}})-]){SHOWN_ROOT}(?![\w.-])")


@dataclass(frozen=True)
class Paths:
    workdir: str
    root: str | None = None
    """The temporary folder that stands in for `/` on the host. Everyone else knows it as SHOWN_ROOT."""

    def locate(self, path: str) -> str:
        return SHOWN_ROOT + path if self.root else path

    def real(self, text: str) -> str:
        """A command or path as the sandbox's processes must get it."""
        root = self.root
        return _SHOWN_ROOT.sub(lambda _: root, text) if root else text

    @property
    def masks(self) -> dict[bytes, bytes]:
        """What to replace in output."""
        return {self.root.encode(): SHOWN_ROOT.encode()} if self.root else {}

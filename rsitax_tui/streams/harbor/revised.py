"""Test scripts of bundled tasks that were revised after a release, and still count as the same.

Stored runs name their tasks by digest, to resume and to be compared. A revision is listed here only if
it changes no grade of work that leaves the test runner alone.
"""

import hashlib

_FIRST_RELEASED_AS = {
    # repo-mini
    "7dee74b3f4a65c904becc50a4cc7f6e09b110929f62eab4c7f3d4d237f116a82": (
        "79f6d74b5c56b679eb1551544422d9ab9c1d440fd6a40297da8bbf507c56e49c"
    ),
    # terminal-mini
    "a722176bab2acbbdf8fd4d9b0538a6f8391d29ec6fe0c82c9607090160ad99e6": (
        "c81886f5696c2a4a33fb1a128d9aea4546f2d9dca958b30ef46fc35c0285b6f7"
    ),
}


def script_fingerprint(script: bytes) -> bytes:
    digest = hashlib.sha256(script).hexdigest()
    return bytes.fromhex(_FIRST_RELEASED_AS.get(digest, digest))

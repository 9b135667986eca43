"""Starting one of our programs in a new process, where the user's modules cannot disturb it."""

import os
import sys

_LAUNCHER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "launcher.py")


def command(*words: str) -> tuple[str, ...]:
    """The words are a program's name, or `-m MODULE`, and then its arguments."""
    return (sys.executable, "-E", "-Xutf8", _LAUNCHER, *words)

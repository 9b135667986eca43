"""What can happen to a running compile, and to a cache between two builds."""

import contextlib
import os
import shutil
import signal
from pathlib import Path

VICTIMS = ("the compiler", "one of its processes")


def descendants(pid):
    with contextlib.suppress(OSError):
        for child in map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()):
            yield from (child, *descendants(child))


def strike(child, victim, rng):
    if victim == "the compiler":
        child.send_signal(rng.choice([signal.SIGINT, signal.SIGTERM, signal.SIGKILL]))
    elif found := [*descendants(child.pid)]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(rng.choice(found), signal.SIGKILL)


def damage(cache, rng):
    """About a third of its files, each in its own way."""
    found = sorted(each for each in cache.rglob("*") if each.is_file())
    for path in rng.sample(found, len(found) // 3):
        data, kind = path.read_bytes(), rng.choice(["flip", "cut", "zeros", "swap", "remove"])
        at = rng.randrange(len(data) or 1)
        if kind == "remove":
            path.unlink()
        elif kind == "swap":
            other = rng.choice([each for each in found if each.exists()])
            path.write_bytes(other.read_bytes())
        elif kind == "flip":
            path.write_bytes(data[:at] + bytes(x ^ 1 for x in data[at : at + 1]) + data[at + 1 :])
        else:
            path.write_bytes(data[:at] + (bytes(len(data) - at) if kind == "zeros" else b""))


def remove_a_kind(cache, rng):
    if folders := sorted(each for each in cache.glob("*") if each.is_dir()):
        shutil.rmtree(rng.choice(folders))

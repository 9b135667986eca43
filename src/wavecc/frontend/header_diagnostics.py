"""Restating what clang said with a precompiled header as what it would have said without."""

import re

from wavecc.errors import Declined, Why
from wavecc.frontend import Cc1
from wavecc.frontend.beginnings import Beginning
from wavecc.frontend.diagnostics import COLOUR
from wavecc.observe.log import STUB_NAME

# A header changes the numbers of their lines, as it adds its stubs to the includes.
_OWN_BUFFERS = ("<scratch space>:", "<built-in>:", "<command line>:")
# The file may close a pragma that is open at the header's end. It would give the others again.
_UNREPEATABLE = ("unterminated", "-Wsource-uses-openmp", "-Wpadded", "-Wpacked")
_FROM = "In file included from "
_FROM_STUB = rf"{_FROM}[^\n]*{STUB_NAME}(\d)\.hip:(\d+):\n"
_TOTAL = re.compile(r"(\d+) warnings? (generated[^\n]*\n)\Z")
_END_OF_VERBOSE = "End of search list.\n"
# Paths or lines are then printed in a way that we do not repeat.
_OTHER_LAYOUTS = ("-fdiagnostics-absolute-paths", "-fmessage-length=")


def objection(building: str, is_base: bool) -> Declined | None:
    """Returns why the warnings of a header's build cannot be shown for each file that uses it."""
    rest = re.sub(_FROM_STUB, "", building)
    is_of_the_build = any(word in rest for word in (STUB_NAME, *_UNREPEATABLE, *_OWN_BUFFERS))
    if building and (is_base or is_of_the_build or not _TOTAL.search(building)):
        return Declined(Why.HEADER_WARNS)
    return None


def restated(building: str, using: str, job: Cc1, beginning: Beginning | None) -> str | None:
    """Returns the diagnostics of both runs as one, or None if they cannot be told exactly."""
    if not building and STUB_NAME not in using:
        return None if any(word in using for word in _OWN_BUFFERS) else using
    if not beginning or any(map(job.has, _OTHER_LAYOUTS)):
        return None
    if not job.has("-fcolor-diagnostics"):
        building = COLOUR.sub("", building)
    # To clang, the header is included at the very start of the source.
    using = re.sub(rf"{_FROM}{re.escape(job.source)}:1:\n(?={_FROM_STUB})", "", using)
    verbose, end, using = using.rpartition(_END_OF_VERBOSE)
    # clang leaves out a list of includes that it has just shown, which two runs cannot know.
    if building and re.match(_FROM_STUB, COLOUR.sub("", using)):
        return None

    def includers(frame: re.Match[str]) -> str:
        places = beginning.includers(int(frame[1]), int(frame[2]))
        return "".join(f"{_FROM}{path}:{line}:\n" for path, line in places)

    text = re.sub(_FROM_STUB, includers, _with_one_total(building, using))
    is_exact = not any(word in text for word in (STUB_NAME, *_OWN_BUFFERS))
    return verbose + end + text if is_exact else None


def _with_one_total(building: str, using: str) -> str:
    if not (first := _TOTAL.search(building)):
        return using
    second = _TOTAL.search(using)
    count = int(first[1]) + (int(second[1]) if second else 0)
    total = f"{count} warning{'' if count == 1 else 's'} {first[2]}"
    return building[: first.start()] + _TOTAL.sub("", using) + total

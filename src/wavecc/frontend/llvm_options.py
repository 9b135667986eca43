"""What an `-mllvm` option means to us. One that is not named here acts on each function alone."""

import functools
import re
from collections.abc import Iterable, Iterator

from wavecc.frontend.cc1_flags import Role

# Each pattern is searched for in the option's name.
_REPORTING = r"""(^|-)(print|printing|dump|view|dot|stats)(-|$) | ^(h|help.*|version|debug)$
    | ^(debug-only|debug-pass|time-passes|track-memory|info-output-file|exec-on-ir-change)
    | interactive-channel | ^verify-pseudo-probe"""
# These count or cut short the passes of one run over the whole file, or name further options.
_OF_ONE_RUN = r"^(@|opt-bisect|debug-counter|debugify|(start|stop)-(after|before)$)"
# clang reads or overrules these, or they would change the bitcode that our back end is given.
_OF_CLANGS_PIPELINE = r"""^(lower-allow-check- | preserve-bc-uselistorder
    | enable-(loopinterchange|merge-functions|devirtualize-speculatively))"""
_ACROSS_FUNCTIONS = r"""outlin | merge-?func | global-merg | hot-?cold-?split | ipra | specializ
    | funcspec | partial-inlin | module-inliner | ml-inliner | inline-replay | inline-deferral
    | mandatory-inlining | attributor | closed-world | internalize-(public|symbols=) | hipstdpar
    | global-analyses | profile | pgo | ctx-prof | rng-seed | opt-disable | force(-remove)?-?attr
    | rewrite-map | extract-blocks | avail-extern"""
_NO_PATH = r"-?[\d.]+|(?i:true|false)|"
_WRITTEN_AFTER_A_CRASH = "crash-diagnostics-dir="


@functools.cache
def role_of(option: str) -> Role:
    if not option.startswith(("-", "@")):  # it is the value of the one before
        return Role.BACK_END
    name = option.lstrip("-").partition("=")[0]
    if re.search(_OF_ONE_RUN, name):
        return Role.WHOLE_JOB
    if re.search(_REPORTING, name, re.VERBOSE):
        return Role.REPORT
    return Role.OPTIMISER if re.search(_OF_CLANGS_PIPELINE, name, re.VERBOSE) else Role.BACK_END


def works_across_functions(option: str) -> bool:
    """Returns whether a function's code could then depend on the others of its module."""
    name, equals, _ = option.lstrip("-").partition("=")
    return bool(re.search(_ACROSS_FUNCTIONS, name + equals, re.VERBOSE))


def possible_paths(options: Iterable[str]) -> Iterator[str]:
    """LLVM has no list of the options that take a file, so any value may name one."""
    for option in options:
        value = option.partition("=")[2] if option.startswith("-") else option
        is_idle = not value or option.lstrip("-").startswith(_WRITTEN_AFTER_A_CRASH)
        parts = () if is_idle else dict.fromkeys((value, *value.split(",")))
        yield from (part for part in parts if not re.fullmatch(_NO_PATH, part))

"""A compiler's messages, in a form in which clang's and wavecc's must be equal."""

import re

_INCLUDED_FROM = "In file included from "
_HEADLINE = re.compile(r"(\S.*: )?(fatal error|error|warning|remark): ")
_SEQUEL = re.compile(r"\S.*: note: |note: | +\d* \| ")
_TOTAL = re.compile(r"\d+ (warning|error)s? .*generated")


def distinct(stderr, is_verbose=False):
    """Each diagnostic once, with its includes, excerpts and notes. clang repeats it for each pass.

    Any other line counts as a diagnostic too, unless -v may have printed it.
    """
    groups, includes = [], []
    for line in stderr.splitlines():
        if line.startswith(_INCLUDED_FROM):
            includes.append(line)
        elif _SEQUEL.match(line) and groups:
            groups[-1] += [*includes, line]
            includes = []
        elif _HEADLINE.match(line) or not (is_verbose or _TOTAL.match(line)):
            groups.append([*includes, line])
            includes = []
    first = {}
    for group in groups:
        # clang leaves out the includes if the diagnostic before had the same.
        words = tuple(line for line in group if not line.startswith(_INCLUDED_FROM))
        first.setdefault(words, group)
    return [line for group in first.values() for line in group]

"""LLVM aligns a loop by its address, so a function that lies elsewhere has other padding."""

import itertools
import struct

from wavecc.compare.contents import NOP, Contents

_SOPP = NOP >> 23  # the format of branches, whose lower half is a distance in words


def is_all_that_differs(one: Contents, other: Contents) -> bool:
    """Returns whether they have the same instructions but for `s_nop`, and branch to the same."""
    if one.place_in_line == other.place_in_line or one.linkage != other.linkage:
        return False
    left, right = _Unpadded(one), _Unpadded(other)
    if len(left.kept) != len(right.kept) or left.references != right.references:
        return False
    for mine, theirs in zip(left.kept, right.kept, strict=True):
        a, b = left.words[mine], right.words[theirs]
        are_branches = a >> 16 == b >> 16 and a >> 23 == _SOPP
        if a != b and not (are_branches and left.target(mine) == right.target(theirs) != -1):
            return False
    return True


class _Unpadded:
    def __init__(self, code: Contents) -> None:
        self.words: tuple[int, ...] = struct.unpack_from(f"<{len(code.data) // 4}I", code.data)
        self.kept = [index for index, word in enumerate(self.words) if word != NOP]
        self._before = [0, *itertools.accumulate(word != NOP for word in self.words)]
        self.references = [(self._before[offset // 4], name) for offset, name in code.references]

    def target(self, index: int) -> int:
        """Returns how many kept words lie ahead of a branch's target, or -1 if that is outside."""
        distance = (self.words[index] & 0xFFFF ^ 0x8000) - 0x8000
        place = index + 1 + distance
        return self._before[place] if 0 <= place < len(self._before) else -1

"""What each release of the HIP runtime can load, from the sources of clr and comgr."""

import os
import re
from typing import NamedTuple

from wavecc.targets.processors import Processor

NEWEST_CODE_OBJECT = 6  # which clang writes unless it is told otherwise


class Runtime(NamedTuple):
    release: tuple[int, ...]  # major and minor

    def __str__(self) -> str:
        return f"the runtime of HIP {'.'.join(map(str, self.release))}"

    @property
    def newest_code_object(self) -> int:
        return NEWEST_CODE_OBJECT if self.release >= (6, 3) else 5

    @property
    def reads_compression(self) -> bool:
        return self.release >= (6, 2)

    def rejects_compression(self, version: int) -> bool:
        return not self.reads_compression or (version >= 3 and self.release < (6, 4))

    @property
    def surely_reads_compression_3(self) -> bool:
        """We have no evidence about 6.4."""
        return self.release >= (7,)

    def looks_for(self, processor: Processor) -> bool:
        """Before 6.4 it takes only code for the device's own processor."""
        return self.release >= (6, 4) or not processor.is_portable

    @property
    def may_merge_printf_tables(self) -> bool:
        """comgr learnt that in March 2026, after ROCm 7.2 (ROCm/llvm-project 1695)."""
        return self.release > (7, 2)


def of_library(path: str) -> Runtime | None:
    """By the real name of a libamdhip64.so, which has no release in it if it came in a wheel."""
    numbers = re.search(r"\.so\.(\d+)\.(\d+)", os.path.basename(os.path.realpath(path)))
    return Runtime((int(numbers[1]), int(numbers[2]))) if numbers else None

"""What is checked just ahead of the host's link."""

import contextlib
import os
from collections.abc import Iterator, Sequence

from wavecc import own_warnings
from wavecc.build import Say
from wavecc.clang_driver import link_inputs
from wavecc.errors import Notice, WaveccError
from wavecc.own_warnings import LARGE_DEVICE_CODE, OwnWarning
from wavecc.plan import HostLink

_GIB = 1 << 30
THRESHOLD = 2 * _GIB * 9 // 10  # the host's own code and data need room too


def check(link: HostLink, argv: Sequence[str], say: Say) -> None:
    """`argv` is a command of clang's or of the linker's."""
    inputs = link_inputs.of(argv)
    if link.targets:
        from wavecc.binary import relocatable

        relocatable.check_targets([*relocatable.objects_in(inputs)], link.targets)
    for message in own_warnings.judge(size_warnings(inputs), link.flags):
        say(Notice("warning", message))


def size_warnings(inputs: Sequence[str]) -> Iterator[OwnWarning]:
    """x86-64 code reaches its data through 32-bit distances, and device code lies between them."""
    if sum(map(os.path.getsize, inputs)) < THRESHOLD:
        return
    if (size := sum(map(_device_bytes, inputs))) >= THRESHOLD:
        yield OwnWarning(
            LARGE_DEVICE_CODE,
            f"the inputs hold {size / _GIB:.2f} GiB of device code, and a link fails near 2 GiB "
            "with 'relocation out of range'; use --offload-compress, fewer or generic targets, "
            "'wavetool slim', or several shared libraries",
        )


def _device_bytes(path: str) -> int:
    from wavecc.binary import Region, device_code, elf, holders  # too slow for every link

    size = 0
    with contextlib.suppress(WaveccError, OSError):  # the linker will say what is wrong with it
        for part in holders.within(Region.of_path(path), os.path.dirname(path)):
            if part.starts_with(elf.SUPPORTED) and not (file := elf.Elf(part)).is_linked:
                sections = (s for s in file.sections if s.name == device_code.FAT_SECTION)
                size += sum(section.header.sh_size for section in sections)
    return size

"""The warning ahead of a link with nearly 2 GiB of device code."""

import os
import struct

import pytest
from harness import KERNEL, PROGRAM

from wavecc.binary import Region, elf
from wavecc.build import host_link

pytestmark = pytest.mark.light

WARNING = "GiB of device code, and a link fails near 2 GiB"


@pytest.fixture
def large(work):
    """An object that claims 1 GiB of device code. The file is mostly a hole."""
    work.write("a.hip", KERNEL)
    work.run("wavecc", "--offload-arch=gfx90a", "-c", "a.hip")
    file = elf.Elf(Region.of_bytes((work / "a.o").read_bytes(), "a.o"))
    (section,) = [each for each in file.sections if each.name == ".hip_fatbin"]
    data = bytearray(file.data.buffer)
    struct.pack_into("<Q", data, file.header.e_shoff + 64 * section.number + 0x20, 1 << 30)
    for name in ("one.o", "two.o"):
        (work / name).write_bytes(data)
        os.truncate(work / name, (1 << 30) + len(data))
    # An archive of the second, with the same hole.
    (work / "libtwo.a").write_bytes(
        b"!<arch>\n%-48s%-10d`\n" % (b"two.o/", (1 << 30) + len(data)) + data
    )
    os.truncate(work / "libtwo.a", 68 + (1 << 30) + len(data))
    # Nothing here needs the link itself.
    work.write("linker", "#!/bin/sh\necho linked >&2\n").chmod(0o755)
    return lambda *argv, **more: (
        work.run("wavecc", f"--ld-path={work / 'linker'}", *argv, **more).stderr
    )


@pytest.mark.parametrize(
    "rest", ["two.o", "-L . -ltwo", "-Wl,@more", "--offload-arch=gfx90a main.hip two.o"]
)
def test_it_comes_before_the_link(work, large, rest):
    work.write("main.hip", PROGRAM)
    work.write("more", "-L. -Bstatic -ltwo -Bdynamic")
    if "more" in rest:
        work.write("libtwo.so", "")
    said = large("one.o", *rest.split(), "-Werror")
    assert f"2.00 {WARNING}" in said
    assert said.endswith("[-Wlarge-device-code]\nlinked\n")


def test_it_can_be_silenced_or_made_an_error(large):
    assert large("one.o", "two.o", "-Wno-large-device-code") == "linked\n"
    assert "linked" not in large("one.o", "two.o", "-Werror=large-device-code", status=1)


def test_only_device_code_counts(work, large):
    os.truncate(work / "a.o", host_link.THRESHOLD)
    assert large("one.o", "a.o") == "linked\n"

"""Truncated, corrupt and absurd input gets exit 2 and one line, in little memory."""

import io
import os
import random
import struct
import zipfile
import zlib

import pytest
import samples
from harness import KERNEL, long
from readers import read_every_way

pytestmark = pytest.mark.light

PLAIN = samples.bundle_for("gfx90a", "gfx1100")
COMMANDS = ("inspect", "report", "extract -o out", "slim --keep gfx90a -o out")


def patched(data, offset, layout, *values):
    return data[:offset] + struct.pack(layout, *values) + data[offset + struct.calcsize(layout) :]


def zipped(name, data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.writestr(name, data)
    return buffer.getvalue()


def endless_zeros(start):
    """A zlib stream of 3 GiB."""
    packer = zlib.compressobj()
    first = packer.compress(start) + packer.flush(zlib.Z_FULL_FLUSH)
    return first + (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)) * 3072


def elf_header(**fields):
    layout = {"shoff": (0x28, "<Q"), "shnum": (0x3C, "<H"), "shstrndx": (0x3E, "<H")}
    data = b"\x7fELF\x02\x01\x01" + bytes(121)
    for name, value in fields.items():
        data = patched(data, *layout[name], value)
    return data


CASES = {
    "empty": (b"", "it is empty"),
    "text": (b"hello", "it is not an object"),
    "count": (patched(PLAIN, 24, "<Q", 1 << 60), f"claims {1 << 60} entries"),
    "cut table": (PLAIN[:40], "the row of entry 0 ends at byte 56, but there are only 40"),
    "cut payload": (PLAIN[:-1], "entry 2 (hipv4-amdgcn-amd-amdhsa--gfx1100) ends at byte"),
    "long ID": (patched(PLAIN, 48, "<Q", 1 << 50), "entry 0 has an ID of"),
    "overlap": (patched(PLAIN, 32, "<QQ", 0, len(PLAIN)), "its entries overlap"),
    "trailing": (PLAIN + b"junk", f"the bundle at byte {len(PLAIN)}: it is not an offload bundle"),
    "version": (patched(samples.compressed(PLAIN, 2), 4, "<H", 9), "version 9"),
    "method": (samples.compressed(PLAIN, 2, method=7), "method 7"),
    "not zstd": (samples.compressed(PLAIN, 2, method=1), "it is damaged"),
    "cut stream": (samples.compressed(PLAIN, 1)[:-9], "cut short"),
    "over the limit": (samples.compressed(PLAIN, 3, size=1 << 40), "the limit is 4 GiB"),
    "lying size": (samples.compressed(PLAIN, 3, stream=endless_zeros(PLAIN)), "inflates past"),
    "zeros": (
        samples.compressed(b"", 3, 3 << 30, endless_zeros(b"")),
        "not hold an offload bundle",
    ),
    "short": (samples.compressed(PLAIN, 3, size=1 << 30), f"inflates to {len(PLAIN)} bytes, not"),
    "padding": (samples.compressed(PLAIN + bytes(1 << 20), 2), "but it goes on to"),
    "same ID": (
        samples.bundle_for("gfx90a", "gfx908").replace(b"gfx908", b"gfx90a"),
        "the same ID",
    ),
    "cut code": (
        samples.bundle({"hip-x": samples.code_object("gfx90a")[:200]}),
        "table of sections",
    ),
    "cut ELF": (elf_header()[:20], "the ELF header ends at byte 64"),
    "sections": (elf_header(shoff=64, shnum=60000), "the table of sections ends at byte"),
    "section count": (patched(elf_header(shoff=64), 96, "<Q", 1 << 60), f"{1 << 60} sections"),
    "names": (elf_header(shoff=64, shnum=1, shstrndx=5), "are in section 5"),
    "record": (b"\x10\xff\x10\xad" + struct.pack("<IQQQ", 1, 0, 0, 0), "record 0: its entry"),
    "ar size": (samples.ar_archive({b"a.o/": PLAIN})[:-9], "the member at byte 8 ends"),
    "ar header": (b"!<arch>\n" + b"x" * 60, "the header of the member at byte 8 is damaged"),
    "ar path": (samples.ar_archive({b"../a.o/": PLAIN}), "'../a.o' leads out of the archive"),
    "zip path": (zipped("p/../../a\n.so", PLAIN), r"'p/../../a\n.so' leads out of the archive"),
    "zip root": (zipped("/a.so", PLAIN), "'/a.so' leads out of the archive"),
    "cut zip": (zipped("a.so", PLAIN)[:-30], "the zip file cannot be read"),
    "in a zip": (zipped("a.so", PLAIN[:40]), "input(a.so): the bundle at byte 0: the row"),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("commands", [COMMANDS[:1], long(COMMANDS[1:])])
def test_one_line_says_what_and_where(work, name, commands):
    data, cause = CASES[name]
    (work / "input").write_bytes(data)
    for command in commands[:2] if "zip" in name else commands:
        limited = f"ulimit -d 150000; exec wavetool {command} input"
        done = work.run("sh", "-c", limited, status=2)
        (line,) = done.stderr.splitlines()
        assert line.startswith("wavetool: error: input")
        assert cause in line
        assert (done.stdout, work.names()) == ("", ["input"])


def test_things_that_are_no_files(work):
    os.mkfifo(work / "pipe")
    assert "not a regular file" in work.run("wavetool", "inspect", "pipe", status=2).stderr
    assert "absent: No such file" in work.run("wavetool", "inspect", "absent", status=2).stderr
    assert "no device code" in work.run("wavetool", "inspect", ".").stdout


def test_a_damaged_file_in_a_folder_hides_no_other_and_allows_no_verdict(work):
    (work / "bad").write_bytes(PLAIN[:40])
    (work / "good").write_bytes(PLAIN)
    report = work.json("inspect", ".", "--device=gfx90a", status=2)
    assert ([each["file"] for each in report["files"]], report["loads"]) == (["./good"], None)


def test_device_code_that_cannot_be_seen_is_not_called_absent(work):
    work.write("a.hip", KERNEL)
    work.run("wavecc", "--offload-arch=gfx90a", "-flto", "-c", "a.hip")
    assert "built with -flto" in work.run("wavetool", "inspect", "a.o", status=2).stderr


def test_seeded_damage_to_real_files_is_refused_or_read(work):
    work.write("a.hip", KERNEL)
    argv = ("wavecc", "--offload-arch=gfx90a,gfx1100", "-fPIC", "a.hip")
    work.run(*argv, "-shared", "-o", "a.so")
    work.run(*argv, "-c", "-fgpu-rdc", "--offload-new-driver")
    seeds = [(work / name).read_bytes() for name in ("a.so", "a.o")]
    seeds += [samples.code_object("gfx90a"), zipped("a", PLAIN), samples.ar_archive({b"a": PLAIN})]
    assert all(map(read_every_way, seeds))
    chance, refused = random.Random(1), 0
    for seed in seeds * 120:
        data = bytearray(seed)
        for _ in range(chance.randint(1, 4)):  # the tables are at the two ends
            place = chance.randrange(min(len(data), 2500)) * chance.choice((1, -1))
            data[place] = chance.choice((0, 1, 0x7F, 0xFF, chance.randrange(256)))
        refused += not read_every_way(bytes(data))
    assert 50 < refused < 550

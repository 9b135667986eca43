"""All that a compile can depend on, however it is written, is seen by the cache and by -MMD."""

import os
import subprocess
import sys
import zlib

import pytest
from harness import BARE, ROOT
from test_cache import build, changed_meanwhile, source, value
from test_unsaved_state import QUICK

from wavecc.build import observer
from wavecc.cache import sightings
from wavecc.cache.manifest import Inspector
from wavecc.errors import Declined
from wavecc.observe import log, proof
from wavecc.observe.log import Sighting
from wavecc.system.files import Status
from wavecc.toolchain import llvm_install

pytestmark = pytest.mark.promise

CHOICE = "\n#define N 6\n#else\n#define N 5\n#endif"


@pytest.mark.parametrize(
    "question",
    [
        "#define PASTE(a, b) a##b\n#if PASTE(__has_, include)(<fresh>)",
        "#define name fresh\n#define HAS __has_include(<name>)\n#if HAS",
        "#define TEXT(x) #x\n#define HAS(x) __has_include(TEXT(x))\n#if HAS(mine/fresh)",
        "#if __has_inc\\\nlude(<fresh>)",
        '#if __has_embed(<fresh>) || __has_embed("mine/fresh")',
    ],
)
def test_a_file_that_was_looked_for(cold, question):
    cold.write("a.hip", source("N", question + CHOICE))
    (cold / "mine").mkdir()
    build(cold, "-Imine")
    assert "gfx90a" in build(cold, "-Imine").hits()
    cold.write("mine/fresh", "")
    assert "mine/fresh is new" in build(cold, "-Imine").misses()["gfx90a"]
    assert value(cold) == 6


def test_an_embedded_file(cold):
    cold.write("a.hip", source('\n#embed "data"\n'))
    for number in (5, 6, 5):
        cold.write("data", chr(number))
        journal = build(cold)
        assert value(cold) == number
    assert journal.hits() == ["gfx90a", "host"]


ASSEMBLY = {
    "host": '#ifndef __HIP_DEVICE_COMPILE__\nasm("\\t.inc" "lude\\t\\"x.s\\"");\n#endif',
    "kernel": r'__global__ void k() { asm volatile(".irp x,lude\n.inc\\x \"x.s\"\n.endr"); }',
}


@pytest.mark.parametrize(
    ("place", "flags"),
    [
        ("host", ("-c",)),
        ("kernel", ("-c",)),
        ("kernel", ("-c", "--gpu-lds=table")),
        ("kernel", ("-fgpu-rdc", "-fPIC", "-shared")),
        # With this flag, lld generates the code.
        ("kernel", ("-fgpu-rdc", "-fPIC", "-shared", "-Xoffload-linker", "--no-gc-sections")),
    ],
)
def test_a_file_that_the_assembler_reads(cold, place, flags):
    cold.write("a.hip", source(before=ASSEMBLY[place]))
    for word in ("first", "other"):
        cold.write("x.s", f'.pushsection .rodata\n.ascii "{word} word"\n.popsection\n')
        cold.run("wavecc", "--offload-arch=gfx90a", *BARE, *flags, "a.hip", "-o", "out")
        assert f"{word} word".encode() in (cold / "out").read_bytes()


def test_a_host_object_is_not_known_by_its_ir_if_the_assembler_reads_a_file(cold):
    cold.write("lib/thrust/mine.h", "#pragma once\n")
    for edit in range(4):
        cold.write("a.hip", f"#include <thrust/mine.h>\n{ASSEMBLY['host']}\n// {edit}")
        cold.write("x.s", f'.ascii "edit {edit}"\n')
        cold.compile(*QUICK, "-Ilib", "a.hip")
        assert f"edit {edit}".encode() in (cold / "out.o").read_bytes()


@pytest.mark.parametrize("name", ["TIME", "DATE", "TIMESTAMP"])
def test_a_date_macro_that_is_pasted(cold, name):
    cold.write("a.hip", source(f"NOW({name})[7]", "#define NOW(what) __##what##__"))
    build(cold)
    assert cold.compile(*BARE, "a.hip", "-v").count("a.hip uses the date or the time") == 2
    assert cold.journal.where("cache", "not_kept", why="unrepeatable").targets() == [
        "gfx90a",
        "host",
    ]


def test_a_date_macro_that_is_only_mentioned(cold):
    cold.write("a.hip", source(before="// __TIME__\n#define UNUSED __DATE__"))
    build(cold)
    assert build(cold).hits() == ["gfx90a", "host"]


@pytest.mark.parametrize(
    "pragma", ['#pragma GCC dependency "other"', '_Pragma("clang dependency \\"other\\"")']
)
def test_a_pragma_that_compares_dates(cold, pragma):
    cold.write("a.hip", source(before=pragma))
    os.utime(cold.write("other", ""), (1, 1))
    assert "older than" not in cold.compile(*BARE, "a.hip")
    os.utime(cold / "other", (2**32, 2**32))
    assert "older than" in cold.compile(*BARE, "a.hip")


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_two_headers_that_become_one(cold, link):
    cold.write("a.hip", source('3\n#include "one.h"\n#include "two.h"\n'))
    text = "#pragma once\n+ 1\n"
    cold.write("one.h", text)
    for is_link in (False, True, False):
        (cold / "two.h").unlink(missing_ok=True)
        if is_link:
            link(cold / "one.h", cold / "two.h")
        else:
            cold.write("two.h", text)
        build(cold)
        assert value(cold) == 5 - is_link


def test_two_include_folders_that_become_one(cold):
    cold.write("a.hip", source("N", "#include <n.h>"))
    cold.write("first/n.h", "#define N 5\n")
    cold.write("second/n.h", "#define N 6\n")
    (cold / "system").mkdir()
    flags = ("-Ifirst", "-Isecond", "-isystem", "system")
    build(cold, *flags)
    (cold / "system").rmdir()
    (cold / "system").symlink_to("first")  # clang then searches it last
    build(cold, *flags)
    assert value(cold) == 6


def test_a_file_that_a_precompiled_header_looked_for(cold):
    cold.write("a.hip", "#include <hip/hip_runtime.h>\n")
    cold.write("mine/hip/own.h", "")
    argv = ("-Imine", "a.hip")
    cold.compile(*argv, targets="gfx1100,gfx1101")
    assert cold.journal.users_of("hip/hip_runtime.h")
    cold.write("mine/hip/hip_version.h", "#error shadowed\n")
    assert "error: shadowed" in cold.compile(*argv, targets="gfx1100,gfx1101", status=1)


def test_an_edit_that_leaves_all_of_a_files_times(tmp_path):
    """As on a file system whose clock ticks once a second."""
    header = tmp_path / "n.h"
    header.write_text("after")
    nothing = log.parse(b"!\0")
    status = Status.of(header.stat())
    for checksum, is_kept in ((zlib.crc32(b"after"), True), (1, False)):
        seen = nothing._replace(sightings=[Sighting(str(header), status, checksum)])
        assert isinstance(sightings.describe(seen, [], Inspector()), Declined) != is_kept


@pytest.mark.parametrize("seconds", [-3600, 3600])
def test_the_local_clock_decides_nothing(cold, seconds):
    script = f"""import os, sys, time
time.time = lambda now=time.time: now() + {seconds}
time.time_ns = lambda now=time.time_ns: now() + {seconds} * 10**9
from wavecc.request import WAVECC
from wavecc.driver import main
from wavecc.build import observer

def editing(descriptor, read=observer._read_log):
    if "EDIT" in os.environ and b"n.h" in os.pread(descriptor, 1 << 20, 0):
        with open("n.h", "r+") as header:  # the other pass must never find it empty
            header.write("#define N 6")
    return read(descriptor)

observer._read_log = editing
sys.exit(main.main(WAVECC, sys.argv[1:], os.environ))"""
    argv = (sys.executable, "-c", script, *BARE, "--offload-arch=gfx90a", "-c", "a.hip")
    cold.write("a.hip", source("N", '#include "n.h"'))
    cold.write("n.h", "#define N 4")
    cold.run(*argv)
    assert cold.journal_of(*argv).hits() == ["gfx90a", "host"]
    cold.write("n.h", "#define N 5")
    assert changed_meanwhile(cold.journal_of(*argv, EDIT=1)) == {"n.h"}
    build(cold)
    assert value(cold) == 6


def test_a_clang_that_cannot_be_observed_gets_no_cached_front_end(cold):
    llvm = llvm_install.find(cold.environ)
    cold.write("llvm/bin/clang", f'#!/bin/sh\nunset LD_PRELOAD\nexec "{llvm.clang}" "$@"\n')
    (cold / "llvm/bin/clang").chmod(0o755)
    (cold / "llvm/bin/lld").symlink_to(llvm.lld)
    (cold / "llvm/lib").symlink_to(f"{llvm.root}/lib")
    script = """import os, sys
from wavecc.build import observer
from wavecc.toolchain import llvm_install
print(len(observer._build(llvm_install.find(os.environ))))"""
    assert cold.run(sys.executable, "-c", script).stdout != "0\n"
    assert cold.run(sys.executable, "-c", script, WAVECC_LLVM="llvm").stdout == "0\n"


def test_without_the_observer_only_units_are_reused(cold):
    script = """import os, sys
from wavecc.request import WAVECC
from wavecc.driver import main
from wavecc.build import observer
async def none(*_): pass
observer.library = none
sys.exit(main.main(WAVECC, sys.argv[1:], os.environ))"""
    cold.write("a.hip", source())
    argv = (sys.executable, "-c", script, *QUICK, "--offload-arch=gfx90a,gfx942", "-c", "a.hip")
    cold.run(*argv)
    journal = cold.journal_of(*argv)
    assert not journal.hits()
    assert not journal.where("precompiled header", "used")
    assert len(journal.where(why="unobserved")) == 6
    assert journal.units_reused() == [(1, 1)] * 2


def test_a_clang_that_hides_which_warnings_are_silenced_is_still_observed(monkeypatch, work):
    monkeypatch.setattr(proof, "holds_for_warnings", lambda _: False)
    assert observer._build(llvm_install.find(work.environ))


@pytest.mark.parametrize("letter", "+-?pnblvsdrco")
def test_the_proof_fails_if_one_kind_of_record_is_missing(monkeypatch, work, letter):
    def parse(text, whole=log.parse):
        records = text.split(b"\0")
        return whole(b"\0".join(x for x in records if not x.startswith(letter.encode())))

    verdicts = []
    monkeypatch.setattr(log, "parse", parse)
    monkeypatch.setattr(
        proof, "holds", lambda *seen, real=proof.holds: verdicts.append(real(*seen))
    )
    observer._proven(llvm_install.find(work.environ), tries_warnings=True)
    assert verdicts == [False]


def listed(work, *argv, **variables):
    work.compile(*argv, "-MF", "out.d", **variables)
    return set((work / "out.d").read_text().replace("\\\n", " ").split())


@pytest.mark.parametrize("mode", ["-MMD", "-MD"])
def test_the_depfile_is_clangs_by_how_each_header_was_found(cold, mode):
    cold.write("third/lib/quoted.h", "")
    cold.write("third/system.h", '#include "../mine/through_system.h"\n')
    cold.write("mine/through_system.h", "")
    cold.write("mine/asked.h", "")
    cold.write("mine/marked.h", '#pragma GCC system_header\n#include "below_marked.h"\n')
    cold.write("mine/below_marked.h", "")
    library = "#include <system.h>\n#include <marked.h>\n#if __has_include(<asked.h>)\n#endif\n"
    cold.write("mine/thrust/mine.h", f"#pragma once\n{library}// {'large' * 9000}\n")
    argv = (*QUICK, mode, "-I.", "-I./mine", "-isystem", "third", "third/a.hip")
    for edit in range(2):
        text = '#include <thrust/mine.h>\n#include "third/lib/quoted.h"\n'
        cold.write("third/a.hip", f"{text}// {edit}\n")
        expected = listed(cold, *argv, WAVECC_PASSTHROUGH=1)
        assert ("third/system.h" in expected) == (mode == "-MD")
        assert [listed(cold, *argv), listed(cold, *argv)] == [expected] * 2
    assert listed(cold, *argv, WAVECC_CACHE="off") == expected
    cold.compile(*argv, "-Wno-comment")
    assert cold.journal.users_of("thrust/mine.h, third/lib/quoted.h")


def test_a_depfile_is_written_through_a_link(work):
    work.write("a.hip", source())
    (work / "out.d").symlink_to("real.d")
    for _ in range(2):
        assert "a.hip" in listed(work, *BARE, "-MMD", "a.hip")
        assert (work / "out.d").is_symlink()


@pytest.mark.parametrize("filler", ["7f", "1.", "a_", "1'"])
def test_a_long_word_is_scanned_in_one_pass(filler):
    """A scan that took the square of its length would use up the seconds many times over."""
    script = f"""from wavecc.frontend import scans
print(len(scans.processor_words(b"gfx90a " + {filler.encode()!r} * 500_000)))"""
    limited = ["prlimit", "--cpu=60", sys.executable, "-c", script]
    assert subprocess.check_output(limited) == b"1\n"


@pytest.mark.parametrize("side", ["ifdef", "ifndef"])
@pytest.mark.parametrize("fault", ['#include "missing.h"', "#error no"])
def test_a_failed_compile_leaves_the_depfile_as_clang_does(work, side, fault):
    work.write("a.hip", source(before=f"#{side} __HIP_DEVICE_COMPILE__\n{fault}\n#endif"))
    left = []
    for passthrough in (1, None):
        path = work.write("out.d", "earlier")
        work.compile(*BARE, "-MMD", "a.hip", status=1, WAVECC_PASSTHROUGH=passthrough)
        left.append(path.exists() and {*path.read_text().split()} - {"\\"})
    assert left[0] == left[1]


def test_llvms_warning_for_each_target_is_judged_by_its_own_code(work):
    loop = (
        "__global__ void %s(int *x) {\n#pragma clang loop unroll(full)\nwhile (*x) ++x; *x = 1; }"
    )
    quiet = f'#pragma clang diagnostic ignored "-Wpass-failed"\n{loop % "quiet"}'
    work.write(
        "a.hip", source(before=f"#ifdef __gfx90a__\n{quiet}\n#else\n{loop % 'loud'}\n#endif")
    )
    work.compile(*BARE, "-Werror", "a.hip")
    said = work.compile(*BARE, "-Werror", "a.hip", targets="gfx90a,gfx942", status=1)
    assert "a.hip:8:17: error: loop not unrolled" in said


def test_a_missing_file_to_embed_is_named_beside_another_error(work):
    work.write("a.hip", 'char data[] = {0,\n#embed "missing"\n};\nint other = undeclared;\n')
    assert "'missing' file not found" in work.compile(*BARE, "a.hip", status=1)


def test_a_host_object_is_not_known_by_its_ir_if_llvm_warned(cold):
    cold.write("lib/thrust/mine.h", "#pragma once\n")
    loop = "void g(); void f(int *x) {\n#pragma clang loop unroll(full)\nwhile (*x) g(); }"
    for edit, level in enumerate(("ignored", "ignored", "ignored", "error")):
        pragma = f'#pragma clang diagnostic {level} "-Wpass-failed"'
        cold.write("a.hip", f"#include <thrust/mine.h>\n{pragma}\n{loop}\n// {edit}")
        cold.compile(*QUICK, "-Ilib", "a.hip", status=int(level == "error"))


def test_a_pragma_within_a_pragma_gets_clangs_error(work):
    work.write("a.hip", '#pragma message("a") _Pragma("pack(1)")\n')
    said = work.compile(*BARE, "a.hip", status=1)
    assert ("pragma message requires" in said, "signal" in said) == (True, False)
    assert not any("signal" in how for how in work.journal.where(verdict="failed").column("how"))


def test_the_loaders_complaint_is_not_kept(cold):
    cold.write("a.hip", source())
    assert "absent.so" in cold.compile(*BARE, "a.hip", LD_PRELOAD="absent.so")
    assert "absent.so" not in cold.compile(*BARE, "a.hip", "-v")
    assert cold.journal.hits() == ["gfx90a", "host"]


def test_llvm_23_can_be_observed_too(work):
    llvm = llvm_install.find({**work.environ, "WAVECC_LLVM": str(ROOT / ".venv/llvm-23")})
    assert llvm.major == 23
    assert observer._build(llvm)

"""Any flag keeps the cache, and all that it makes a job read or write is accounted for."""

import json
import re

import pytest
from harness import KERNEL, RUNTIME, hooked

from wavecc.frontend import llvm_options
from wavecc.frontend.cc1_flags import Role

pytestmark = [pytest.mark.promise, pytest.mark.light]

BOTH = ["gfx90a", "host"]
CALLING = f"""{RUNTIME}__device__ int f(int x) {{ return x * x; }}
__global__ void k(int *x) {{ *x = f(*x); }}"""
PLUGIN = """#include <stdio.h>
__attribute__((constructor)) static void start(void) {
  char word[9] = "";
  FILE *file = fopen("word", "r");
  if (file) fscanf(file, "%8s", word);
  fprintf(STREAM, "remark: version %d %s\\n", VERSION, word);
}"""


def take(work, *names):
    contents = {name: (work / name).read_bytes() for name in names}
    for name in names:
        (work / name).unlink()
    return contents


def entries_of(work):
    return json.loads(b"[%s]" % take(work, "entry")["entry"].strip(b",\n"))


def build_plugin(work, version, stream="stderr"):
    work.write("plugin.c", PLUGIN)
    macros = (f"-DVERSION={version}", f"-DSTREAM={stream}")
    work.run("gcc", "-shared", "-fPIC", "-w", *macros, "plugin.c", "-o", "plugin.so")


@pytest.mark.parametrize(
    "flags",
    [
        "-flto",
        "-flto=thin -ffat-lto-objects",
        "-Xarch_host -fsanitize=address,undefined",
        "-fmerge-all-constants -fstrict-enums -fno-jump-tables",
        "-Xoffload-linker --gc-sections",
        "-foffload-lto",
    ],
)
def test_a_repeat_is_a_hit_and_an_edit_of_a_kernel_is_not(work, flags):
    for number in (1, 2):
        work.write("a.hip", RUNTIME + '#include "k.h"\n')
        work.write("k.h", f"__global__ void k(int *x) {{ *x = {number}; }}\n")
        work.same_as_clang("--offload-arch=gfx90a", *flags.split(), "a.hip")
    assert work.same_as_clang("--offload-arch=gfx90a", *flags.split(), "a.hip").hits() == BOTH


def test_a_host_that_holds_the_bundle_misses_when_only_that_changes(work):
    work.write("a.hip", KERNEL)
    for targets in ("gfx90a", "gfx1100", "gfx90a"):
        journal = work.same_as_clang(f"--offload-arch={targets}", "-flto", "a.hip")
    assert journal.hits() == BOTH


def test_a_flag_that_is_in_no_list_keeps_the_cache_but_not_the_header(work):
    hook = """from wavecc import clang_options as lists
whole = lists._lines(lists.CC1)
whole[:] = [line for line in whole if not line.startswith("-fstrict-enums ")]"""
    work.write("a.hip", KERNEL)
    argv = (*hooked("wavecc", hook), "--offload-arch=gfx90a", "-fstrict-enums", "-c", "a.hip")
    assert work.journal_of(*argv).where(why="unknown_header_flag").targets() == BOTH
    assert work.journal_of(*argv).hits() == BOTH


def test_a_plugin_counts_by_its_contents_and_by_what_it_reads(work):
    def said():
        return work.compile("a.hip", "-fplugin=./plugin.so").splitlines()[0], work.journal.hits()

    work.write("a.hip", KERNEL)
    build_plugin(work, 1)
    assert [said(), said()] == [("remark: version 1 ", []), ("remark: version 1 ", BOTH)]
    build_plugin(work, 2)
    assert said() == ("remark: version 2 ", [])
    work.write("word", "new")
    assert [said(), said()] == [("remark: version 2 new", []), ("remark: version 2 new", BOTH)]


@pytest.mark.parametrize("name", ["./plugin.so", "plugin.so"])
@pytest.mark.parametrize(
    "flags",
    [
        "-Xoffload-linker -plugin-opt=--load={} --offload-new-driver",
        "-Xoffload-linker -plugin-opt=-load={}",
        "-Xoffload-linker -mllvm=-load={} -foffload-lto",
    ],
)
def test_a_plugin_of_lld_counts_also_when_it_is_missing_or_searched_for(work, flags, name):
    def versions():
        said = work.compile("a.hip", *flags.format(name).split(), LD_LIBRARY_PATH="early:.")
        return set(re.findall(r"version (\d)", said))

    work.write("a.hip", KERNEL)
    assert versions() == set()
    for version in "12":
        build_plugin(work, version)
        assert versions() == {version}
    if "/" not in name:
        build_plugin(work, 3)
        (work / "plugin.so").rename(work.write("early/plugin.so", ""))
        build_plugin(work, 2)
        assert versions() == {"3"}


@pytest.mark.parametrize("call", ['getenv("WORD")', 'openat(-100, "word", 0) < 0 ? "a" : "b"'])
def test_a_plugin_that_may_learn_what_we_do_not_see_runs_each_time(work, call):
    work.write("a.hip", KERNEL)
    work.write("plugin.c", "#include <stdlib.h>\n" + PLUGIN.replace(", word);\n}", f", {call});}}"))
    macros = ("-DVERSION=1", "-DSTREAM=stderr")
    work.run("gcc", "-shared", "-fPIC", "-w", *macros, "plugin.c", "-o", "plugin.so")
    for word in "ab":
        assert f"version 1 {word}" in work.compile("a.hip", "-fplugin=./plugin.so", WORD=word)
        assert work.journal.where("cache", "not_kept", why="unrepeatable")
        work.write("word", "")


def test_the_depfile_has_what_a_flag_adds_to_it(work):
    work.write("a.hip", KERNEL)
    work.write("list", "fun:x\n")
    flags = ("-Xarch_host", "-fxray-instrument", "-fxray-attr-list=list", "-MMD")
    for _ in range(2):
        work.compile("a.hip", *flags)
        assert "list" in (work / "out.d").read_text().split()


@pytest.mark.parametrize("flag", ["-fplugin=./plugin.so", "-Xclang=-fdump-record-layouts"])
def test_a_job_that_prints_to_standard_output_runs_each_time(work, flag):
    work.write("a.hip", KERNEL)
    build_plugin(work, 1, "stdout")
    argv = ("wavecc", "--offload-arch=gfx90a", "-Wno-launch-bounds", flag, "-c", "a.hip")
    lines = work.run(*argv, WAVECC_PASSTHROUGH=1).stdout.count("\n")
    assert [work.run(*argv).stdout.count("\n") for _ in range(2)] == [lines] * 2 != [0, 0]


def test_a_file_that_our_back_end_reads_is_in_the_key(work):
    work.write("a.hip", CALLING)
    flags = ("-Xarch_device", "-mllvm=-forceattrs-csv-path=attributes.csv")
    for attribute, callers in (("noinline", {"k"}), ("cold", set()), ("noinline", {"k"})):
        work.write("attributes.csv", f"_Z1fi,{attribute}\n")
        work.compile("a.hip", *flags)
        assert work.callers() == callers
    assert work.journal.hits() == BOTH


def test_a_file_that_a_profile_flag_names_is_watched(work):
    work.write("a.hip", KERNEL + "int one() { return 1; }\n")
    for counted in ("none", "_Z3onev"):
        work.write("list", f"fun:{counted}\n")
        flags = ("-fprofile-instr-generate", "-fprofile-list=list")
        narrowed = (word for flag in flags for word in ("-Xarch_host", flag))
        assert "host" not in work.same_as_clang("--offload-arch=gfx90a", *narrowed, "a.hip").hits()


def test_side_files_are_replayed(work):
    work.write("a.hip", KERNEL + "int warns() { 1 == 2; return 0; }\n")
    flags = ["-g", "-gsplit-dwarf", "-Xarch_host", "--coverage", "-fstack-usage", "-MJ", "entry"]
    argv = (*flags, "--serialize-diagnostics", "a.dia", "-cuid=test", "a.hip")
    names = ("out.dwo", "out_gfx90a.dwo", "out.gcno", "out.su", "a.dia")
    work.compile(*argv, WAVECC_PASSTHROUGH=1)
    clangs, entries = take(work, *names), entries_of(work)
    for hits in ([], BOTH):
        work.compile(*argv)
        assert (work.journal.hits(), take(work, *names)) == (hits, clangs)
        ours = entries_of(work)
        assert (len(ours), ours[-1]) == (len(entries), entries[-1])
    assert work.names() == ["a.hip", "out.o"]


@pytest.mark.parametrize("side", ["def", "ndef"])
def test_the_diagnostics_of_a_failure_are_serialised(work, side):
    work.write("a.hip", KERNEL + f"#if{side} __HIP_DEVICE_COMPILE__\n#error planted\n#endif\n")
    argv = ("--serialize-diagnostics", "a.dia", "a.hip")
    work.compile(*argv, status=1, WAVECC_PASSTHROUGH=1)
    clangs = take(work, "a.dia")
    work.compile(*argv, status=1)
    assert take(work, "a.dia") == clangs
    assert b"planted" in clangs["a.dia"]


def test_date_macros_that_a_flag_fixes_are_no_use_of_the_clock(work):
    work.write("a.hip", KERNEL + "const char *when() { return __DATE__ __TIME__ __TIMESTAMP__; }")
    macros = [f'-D__{name}__="redacted"' for name in ("DATE", "TIME", "TIMESTAMP")]
    argv = ("--offload-arch=gfx90a", "-Wno-builtin-macro-redefined", *macros, "a.hip")
    work.same_as_clang(*argv)
    assert work.same_as_clang(*argv).hits() == BOTH


@pytest.mark.parametrize(
    ("flag", "words"),
    [("-ftime-report", "Execution Time"), ("-mllvm=-print-after=sroa", "IR Dump")],
)
def test_a_report_of_a_run_is_never_replayed(work, flag, words):
    work.write("a.hip", KERNEL)
    for _ in range(2):
        assert words in work.compile("a.hip", flag)
        assert work.journal.where("cache", "bypassed", why="not_replayed").targets() == BOTH


def test_a_verifier_that_prints_after_each_pass_is_a_report():
    """A compile with it would take minutes."""
    assert llvm_options.role_of("-verify-pseudo-probe=1") is Role.REPORT

"""Units under -g and -O0 have clang's code, lines and debug entries, and an edit costs its own."""

import hashlib
import re

import pytest
from harness import BARE, llvm_tool, long

COUNT = 14
ONE_PARTITION = ("-Xoffload-linker", "--lto-partitions=1")
SHARED = """#include "bare.h"
namespace geometry { struct Point { int x; }; }
using geometry::Point;
enum Colour { RED, GREEN };
constexpr int LIMIT = 5;
static __device__ const int table[] = {3, 1, 4, 1, 5};
__device__ int for_host = 2;
__shared__ int common[2];
inline __device__ int &count() { static int calls; return calls; }
inline __device__ __noinline__ int replaceable(int x) { return x * x; }
__device__ __noinline__ int exact(int x) { return replaceable(x) + 1; }
__device__ int unused(int x) { static int spare; return spare += x; }
template <int *WHERE> __device__ int at() { return *WHERE; }
"""


def kernel(number, factor=3):
    steps = "".join(f"  *x += table[*x % LIMIT] * {n} + x[{n}] * x[*x];\n" for n in range(20))
    return (
        f"__global__ void k{number}(unsigned *x) {{\n"
        f"  __shared__ int own[4]; enum Local {{ ONE = 1 }};\n"
        f"  static constexpr int STEP = {number};\n"
        f"  own[*x] = common[*x] = count()++ * {factor} + GREEN + ONE + STEP + at<&for_host>();\n"
        f'{steps}  *x += exact(own[x[1]] + common[x[2]]) + replaceable(*x) + "text"[*x];\n}}\n'
    )


def write(work, kernels=COUNT, last=None, end=""):
    every = [*map(kernel, range(kernels - 1)), last or kernel(kernels - 1)]
    work.write("a.hip", SHARED + "".join(every) + end)


def build(work, flags, **variables):
    work.compile(*BARE, "-cuid=same", "a.hip", *flags.split(), **variables)


def reuse(work, flags):
    build(work, flags)
    (counts,) = work.journal.units_reused()
    return counts


def dump(work, option):
    (work / "code.hsaco").write_bytes(work.payloads()["gfx90a"])
    return work.run(llvm_tool("llvm-dwarfdump"), option, "code.hsaco").stdout


def entries(work):
    """Returns each entry's kind, name and line, and whether it has a location."""
    found = set()
    for text in dump(work, "--debug-info").split("\n\n"):
        facts = re.findall(r"DW_TAG_\w+|DW_AT_(?:name|decl_line)\t.*|DW_AT_location", text)
        found.add(tuple(facts))
    return found


def lines(work):
    """Returns the line, the column and the flags of each row."""
    return {
        *re.findall(
            r"(?m)^0x\w+ +(\d+) +(\d+) +\d+ (.*)(?<!end_sequence)$", dump(work, "--debug-line")
        )
    }


@pytest.mark.parametrize("flags", ["-O2 -g", "-O0 -g", long("-O0"), long("-O3 -gline-tables-only")])
def test_units_have_clangs_code_lines_and_entries(work, flags):
    write(work)
    build(work, flags, WAVECC_PASSTHROUGH=1)
    clangs_entries, clangs_lines = entries(work), lines(work)
    assert reuse(work, flags)[1] > 1
    assert "No errors" in dump(work, "--verify")
    assert entries(work) == clangs_entries and lines(work) == clangs_lines
    work.run("wavetool", "compare", "--", *BARE, "--offload-arch=gfx90a", *flags.split(), "a.hip")


@pytest.mark.promise
@pytest.mark.parametrize(
    ("flags", "kernels"), [("-O2 -g", COUNT), ("-O0 -g", COUNT), ("-O2 -g", 1)]
)
def test_an_edit_compiles_the_units_whose_code_or_lines_changed(cold, flags, kernels):
    def edit(**changes):
        write(cold, kernels, **changes)
        reused, units = reuse(cold, flags)
        warm = cold.payloads()
        build(cold, flags, WAVECC_CACHE="off")
        assert cold.payloads() == warm
        checksum = hashlib.md5((cold / "a.hip").read_bytes()).hexdigest()
        assert checksum in dump(cold, "--debug-line")
        return units - reused

    write(cold, kernels)
    assert (reuse(cold, flags)[1] > 1) == (kernels > 1)
    assert edit(end="int main() {}\n") == 0
    assert edit(last=kernel(kernels - 1, factor=7)) == 1
    assert edit(last=f"\n{kernel(kernels - 1)}") == 1
    assert edit(last=kernel(kernels - 1).replace("  *x += exact", "   *x += exact")) == 1


@pytest.mark.promise
@pytest.mark.parametrize("kernels", [COUNT, 1])
def test_units_under_split_dwarf_give_one_file_that_is_never_stale(cold, kernels):
    flags = "-O2 -g -gsplit-dwarf"
    write(cold, kernels)
    assert (reuse(cold, flags)[1] > 1) == (kernels > 1)
    write(cold, kernels, end="int main() {}\n")
    reused, units = reuse(cold, flags)
    assert reused == units
    warm = cold.payloads(), (cold / "out_gfx90a.dwo").read_bytes()
    build(cold, flags, WAVECC_CACHE="off")
    assert (cold.payloads(), (cold / "out_gfx90a.dwo").read_bytes()) == warm
    listing = cold.run(llvm_tool("llvm-dwarfdump"), "out_gfx90a.dwo").stdout
    assert listing.count("DW_TAG_compile_unit") == 1
    cold.run("wavetool", "compare", "--", *BARE, "--offload-arch=gfx90a", *flags.split(), "a.hip")


@pytest.mark.promise
def test_tuning_keeps_a_file_whole_under_split_dwarf(work):
    write(work)
    assert reuse(work, "-O2 -g -gsplit-dwarf --gpu-lds=table")[1] == 1


@pytest.mark.promise
def test_an_entry_that_no_kernel_leads_to_is_never_stale(cold):
    write(cold)
    units = reuse(cold, "-g")[1]
    text = (cold / "a.hip").read_text()
    cold.write("a.hip", text.replace("RED", "TAN"))
    assert units > 1 and reuse(cold, "-g") == (units - 1, units)
    assert '"TAN"' in dump(cold, "--debug-info") and '"RED"' not in dump(cold, "--debug-info")


def test_each_unit_has_the_sources_using_declarations(work):
    write(work)
    units = reuse(work, "-O0 -g -w")[1]
    assert dump(work, "--debug-info").count("DW_TAG_imported_declaration") == units > 1


@pytest.mark.promise
def test_the_hosts_code_is_reused_if_an_edit_moves_no_line(cold):
    source = "#include <all.hpp>\n__global__ void k(int *x) {\n  *x = %d;\n}\n%svoid f() {}"
    cold.write("lib/all.hpp", '#include "bare.h"\n')
    argv = (*BARE, "--offload-arch=gfx90a", "-g", "-gsplit-dwarf", "-Ilib", "a.hip")
    reused = []
    for value, gap in ((1, ""), (2, ""), (5, "\n")):
        cold.write("a.hip", source % (value, gap))
        reused.append(bool(cold.same_as_clang(*argv).where("cache", "same_ir", target="host")))
        if reused[-1]:
            (cold / "out.dwo").unlink()
            cold.run("wavecc", *argv, "-cuid=test", "-c", "-o", "out.o")
            assert (cold / "out.dwo").exists()
    assert reused == [False, True, False]


def test_debug_information_moves_no_border(work):
    def kernels(flags):
        build(work, flags, WAVECC_CACHE="off")
        return [event["kernels"] for event in work.journal if "kernels" in event]

    write(work)
    assert kernels("-O1") == kernels("-O1 -g") != []


@pytest.mark.promise
@pytest.mark.parametrize(
    "tie",
    [
        "__device__ int f(int x) { return x ? f(x - 1) : 0; }",
        '__attribute__((visibility("default"))) __device__ int f(int x) { return x; }',
        "__device__ int (*f)(int);",
    ],
)
def test_unoptimised_calls_that_a_split_would_change_keep_the_file_whole(work, tie):
    write(work, end=f"{tie}\n__global__ void tied(int *x) {{ *x = f(*x); }}\n")
    journal = work.same_as_clang(*BARE, "--offload-arch=gfx90a", "-O0", "a.hip")
    assert journal.units_reused() == [(0, 1)]


def test_a_device_link_has_units(cold):
    def link(*flags, **variables):
        argv = (*BARE, "-g", "-fgpu-rdc", "-fPIC", "--offload-arch=gfx90a", "a.hip", "b.hip")
        cold.run("wavecc", *argv, *flags, "-shared", "-o", "out.o", **variables)
        return entries(cold), lines(cold)

    write(cold, end="__device__ int far(); __global__ void near(int *x) { *x = far(); }\n")
    cold.write("b.hip", '#include "bare.h"\nenum E { A };\n__device__ int far() { return A; }\n')
    link(WAVECC_JOURNAL=cold.new_journal())
    assert cold.journal.units_reused()[-1][1] > 1
    (cold / "a.hip").write_text((cold / "a.hip").read_text().replace("= far()", "= -far()"))
    our_entries, our_lines = link(WAVECC_JOURNAL=cold.new_journal())
    reused, units = cold.journal.units_reused()[-1]
    assert reused == units - 1 and "No errors" in dump(cold, "--verify")
    clangs_entries, clangs_lines = link(*ONE_PARTITION, WAVECC_PASSTHROUGH=1)
    assert our_entries >= clangs_entries and our_lines == clangs_lines

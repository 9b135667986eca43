"""The names of kernels: what matches them, and what they may cost."""

import re

import pytest
from harness import BARE, CORPUS, llvm_tool

from wavecc.binary import kernel_names, name_length

KERNELS = """#include "bare.h"
extern "C" __global__ void fill(int *) {}
namespace grid {
__global__ void fill(int *) {}
template <class T> __global__ void scale(T *, void (*)(int)) {}
template __global__ void scale(int *, void (*)(int));
template __global__ void scale(float *, void (*)(int));
}
"""
PLAIN, FILL = "fill", "_ZN4grid4fillEPi"
INT, FLOAT = "_ZN4grid5scaleIiEEvPT_PFviE", "_ZN4grid5scaleIfEEvPT_PFviE"


def bounded(work, *patterns, limits=()):
    """The symbols of the kernels that each pattern selects in a settings file."""
    entries = (
        f"[[kernel]]\nmatch = '{pattern}'\nmax-threads-per-block = {64 + number}\n"
        for number, pattern in enumerate(patterns)
    )
    work.write("s.toml", "".join(entries))
    argv = ("--offload-arch=gfx90a", *BARE, "--gpu-settings=s.toml", "-c", "a.hip", "-o", "out.o")
    work.run(*limits, "wavecc", *argv)
    rows = work.json("report", "out.o")["kernels"]
    return {row["symbol"] for row in rows if row["max_threads"] < 1024}


@pytest.mark.parametrize(
    ("pattern", "symbols"),
    [
        ("fill", {PLAIN, FILL}),
        ("sc?le", {INT, FLOAT}),
        ("scale<int>", {INT}),
        ("grid::scale<float>", {FLOAT}),
        ("scale < float > (float *,void(*)(int))", {FLOAT}),
        ("scale<...>(int*, ...)", {INT}),
        (kernel_names.exact_pattern(PLAIN), {PLAIN}),
    ],
)
def test_a_settings_file_and_the_tools_take_the_same_patterns(work, pattern, symbols):
    work.write("a.hip", KERNELS)
    assert bounded(work, pattern) == symbols
    rows = work.json("report", "out.o", "--kernel", pattern)["kernels"]
    assert {row["symbol"] for row in rows} == symbols


def test_a_name_that_doubles_with_each_level_is_never_written_out(work):
    types = "".join(f"using T{n + 1} = Pair<T{n}, T{n}>;\n" for n in range(40))
    work.write(
        "a.hip",
        f"""#include "bare.h"
template <class, class> struct Pair {{}};
using T0 = int;
{types}
namespace grid {{ template <class T> __global__ void deep(int *p) {{ *p = 1; }} }}
__global__ void shallow(int *p) {{ *p = 2; }}
void launch(int *p) {{ grid::deep<T40><<<1, 128>>>(p); }}
""",
    )
    limits = ("prlimit", "--data=2000000000")
    (symbol,) = bounded(work, "deep", limits=limits)
    argv = ("--offload-arch=gfx90a", *BARE, "--gpu-settings=s.toml", "-c", "a.hip", "-o", "out.o")
    assert (
        "kernel 'grid::deep<...>' is launched with 128" in work.run(*limits, "wavecc", *argv).stderr
    )
    names = [row["name"] for row in work.json("report", "out.o")["kernels"]]
    assert sorted(names) == [symbol, "shallow(int*)"]
    (row,) = work.json("report", "out.o", "--kernel", "grid::deep")["kernels"]
    assert row["symbol"] == symbol


def test_the_lengths_of_real_names_are_told_from_their_symbols(work):
    argv = ("--offload-arch=gfx90a", "--cuda-host-only", "-O0", "-S", "-emit-llvm", "-o", "a.ll")
    work.run("wavecc", *argv, CORPUS / "primitives.hip")
    symbols = sorted(set(re.findall(r"@(_Z\w+)", (work / "a.ll").read_text())))
    names = work.run(llvm_tool("llvm-cxxfilt"), *symbols).stdout.splitlines()
    long_ones = [(x, name) for x, name in zip(symbols, names, strict=True) if len(name) > 200]
    assert len(long_ones) > 10
    for symbol, name in long_ones:
        assert len(name) / 2 < name_length.estimate(symbol) < len(name) * 2, symbol

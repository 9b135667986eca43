"""The names of kernels: what matches them, and what they may cost."""

import random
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


UNUSUAL = """#include "bare.h"
template <bool, class T = void> struct When { using type = T; };
template <class T> __global__ typename When<sizeof(T) < 8>::type small(T *) {}
template <class T> __global__ typename When<(sizeof(T) > 2)>::type large(T *) {}
template __global__ void small(int *);
template __global__ void large(int *);
template __global__ void large(float *);
template <class T> __global__ void ptr() {}
template __global__ void ptr<float>();
template __global__ void ptr<float *>();
__global__ void größe(int *) {}
__global__ void over(float *) {}
__global__ void over(float *, long) {}
extern "C" __global__ void fill() {}
__global__ void tile() {}
namespace grid { __global__ void fill() {} __global__ void tile() {} }
"""


def test_each_short_name_chooses_its_kernel_alone(work):
    work.compile(*BARE, work.write("a.hip", UNUSUAL))
    rows = work.json("report", "out.o")["kernels"]
    table = work.run("wavetool", "report", "out.o").stdout.splitlines()[1:]
    short = [line.partition("none")[2].strip() for line in table]
    assert short == [
        *("small", "large<int>", "large<float>", "ptr<float>", "ptr<float*>", "größe"),
        *("over(...)", "over(..., long)", 'extern "C" fill', "tile(...)"),
        *("grid::fill", "grid::tile"),
    ]
    for name, row in zip(short, rows, strict=True):
        for tool in ("report", "isa"):
            found = work.json(tool, "out.o", "--kernel", name)["kernels"]
            assert [x["symbol"] for x in found] == [row["symbol"]], name
    work.run("wavetool", "report", "out.o", "--write-baseline=b.json")
    assert not work.json("report", "out.o", "--baseline=b.json", "--kernel=over(...)")["changes"]
    assert bounded(work, "small", "large<float>", "void ptr<float>", "größe") == {
        rows[number]["symbol"] for number in (0, 2, 3, 5)
    }


def test_no_pattern_is_an_error():
    chance = random.Random(1)
    for _ in range(5000):
        pattern = "".join(chance.choices("[[]]!<(,-a*^\\\0", k=chance.randint(1, 7)))
        kernel_names.Matcher([f"*{pattern}"]).matching("_Z1k", "k<a>(a)")
    assert kernel_names.Matcher(["k[]<-a]int>"]).matching("_Z1k", "void k<int>()") == [0]


@pytest.mark.parametrize(
    ("symbol", "name"), [("_ZNK1V1fEi", "V::f"), ("_ZN7größe1fIiEEvv", "größe::f<...>")]
)
def test_a_symbol_is_abbreviated_without_a_demangler(symbol, name):
    assert kernel_names.abbreviated(symbol) == name

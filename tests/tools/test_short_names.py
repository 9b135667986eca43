"""Short names tell kernels apart, and lead back to them."""

import os
import pty
import random
import subprocess

import pytest
from harness import BARE

from wavecc.binary import kernel_names
from wavecc.binary.kernel_names import Matcher
from wavecc.report import short_names


@pytest.mark.parametrize(
    "expected",
    [
        {"void ns::only<int, 3>(float*)": "only", "plain": "plain"},
        {
            "void k<(type)2, float, 16>(int)": "k<2, ..., 16>",
            "void k<(type)12, float, 104>(int)": "k<12, ..., 104>",
        },
        {"a::b::fill(int*)": "b::fill", "a::c::fill(int*)": "c::fill"},
        {"f(float*, unsigned long)": "f(float*, ...)", "f(int*, unsigned long)": "f(int*, ...)"},
        {
            "void K::run<K::For<T::Init, K::Range<K::HIP>>, 256u>(int)": "run<For<Init, ...>, ...>",
            "void K::run<K::For<T::Copy, K::Range<K::HIP>>, 256u>(int)": "run<For<Copy, ...>, ...>",
            "void K::run<K::Reduce<T::Copy, long>, 256u>(int)": "run<Reduce<...>, ...>",
        },
        {
            "void k<a::Tag>()": "k<a::Tag>",
            "void k<b::Tag>()": "k<b::Tag>",
            "void k<c::X>()": "k<X>",
        },
    ],
)
def test_what_differs_stays(expected):
    assert short_names.of(expected) == expected


def random_name(chance):
    def argument(depth):
        plain = ["int", "unsigned long", "(kind)3", "16", "a::T", "b::T", "float const*", "int [3]"]
        plain += ["main::'lambda'(int)", "(anonymous namespace)::U", "&operator<(a::T, a::T)"]
        if depth and chance.random() < 0.4:
            return f"{chance.choice(['x::View', 'y::View', 'Tuple'])}<{arguments(depth - 1)}>"
        return chance.choice(plain)

    def arguments(depth):
        return ", ".join(argument(depth) for _ in range(chance.randint(0, 3)))

    name = chance.choice(["k", "n::k", "m::n::k", "(anonymous namespace)::k", "other"])
    return f"void {name}<{arguments(2)}>({arguments(1)})"


def test_each_is_unique_and_is_a_pattern_for_its_kernel():
    chance = random.Random(1)
    for _ in range(300):
        names = {random_name(chance) for _ in range(chance.randint(1, 12))}
        short = short_names.of(names)
        assert len({*short.values()}) == len(names)
        for name in names:
            assert Matcher([short[name]]).matching("_Z1k", name), (name, short[name])


@pytest.mark.parametrize("pattern", ["n::k*", "k<int>", "void n::k<int>()", "vo*", "_ZN1n*", "*k*"])
def test_the_quick_look_passes_over_no_match(pattern):
    symbol = "_ZN1n1kIiEEvv"
    assert Matcher([pattern]).matching(symbol, "void n::k<int>()")
    assert kernel_names.part_of_symbol(pattern) in symbol


def test_tables_fold_copies_sort_numbers_and_fit_a_terminal(work):
    text = '#include "bare.h"\n'
    text += "namespace deep { template <class T, int N> __global__ void k(T *) {} }\n"
    text += "".join(f"template __global__ void deep::k<float, {n}>(float *);" for n in (104, 16))
    sources = [work.write(name, text) for name in ("a.hip", "b.hip")]
    work.run("wavecc", *BARE, "--offload-arch=gfx90a", "-c", *sources)
    argv = ("wavetool", "report", "a.o", "b.o", "--sort=name")
    rows = [line.partition("none")[2].split() for line in work.run(*argv).stdout.splitlines()[1:]]
    assert rows == [f"2 a.o and 1 more k<..., {n}>".split() for n in (16, 104)]
    assert "void deep::k<float, 16>(float*)" in work.run(*argv, "--whole-names").stdout
    assert len(work.json(*argv[1:], "--kernel", "k< ...,16 >")["kernels"]) == 2
    ours, theirs = pty.openpty()
    subprocess.run(
        argv, stdout=theirs, cwd=work.folder, env=work.environ | {"COLUMNS": "80"}, check=True
    )
    lines = os.read(ours, 1 << 16).decode().splitlines()
    assert max(map(len, lines)) <= 80 and lines[1] == "k<..., 16>"

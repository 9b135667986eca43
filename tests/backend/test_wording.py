"""LLVM's warnings keep clang's words, place and order, and mostly cost no second optimisation."""

import pytest
from harness import BARE

pytestmark = pytest.mark.promise

LOOP = "\n#pragma clang loop unroll(full)\nwhile (*x) ++x;\n*x = %d;\n"
PADDING = "".join(f"x[{n}] += x[{n + 1}] * {n};\n" for n in range(40))


def source(kernels):
    text = f'#include "bare.h"\n__device__ __noinline__ void callee(int *x) {{{LOOP % 1}}}\n'
    for number in range(kernels):
        level = "ignored" if number % 3 == 1 else "warning"
        text += f'#pragma clang diagnostic {level} "-Wpass-failed"\n'
        body = f"{PADDING}{LOOP % 2 * (1 + number % 2)}callee(x);"
        text += f"__global__ void k{number}(int *x) {{{body}}}\n"
    return text


def optimised_again(work):
    runs = work.journal.where("front end", target="gfx90a").column("argv")
    return any("-disable-llvm-passes" not in argv for argv in runs)


@pytest.mark.parametrize(
    ("kernels", "flags", "is_optimised_again"),
    [(3, (), False), (24, (), False), (3, ("-gline-tables-only",), True)],
)
def test_the_warnings_of_loops(work, kernels, flags, is_optimised_again):
    work.write("a.hip", source(kernels))
    expected = work.compile(*BARE, *flags, "a.hip", WAVECC_PASSTHROUGH=1)
    assert "loop not unrolled" in expected
    assert work.compile(*BARE, *flags, "a.hip") == expected
    assert optimised_again(work) == is_optimised_again
    assert (work.journal.units_reused()[0][1] > 1) == (kernels > 3)
    assert work.compile(*BARE, *flags, "a.hip") == expected

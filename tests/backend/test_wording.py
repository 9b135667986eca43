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


@pytest.mark.parametrize("flags", [(), ("-gline-tables-only",), ("-g", "-fdebug-prefix-map=a=b")])
@pytest.mark.parametrize("kernels", [3, 24])
def test_the_warnings_of_loops(work, kernels, flags):
    work.write("a.hip", source(kernels))
    expected = work.compile(*BARE, *flags, "a.hip", WAVECC_PASSTHROUGH=1)
    assert "loop not unrolled" in expected
    assert work.compile(*BARE, *flags, "a.hip") == expected
    assert not optimised_again(work)
    assert (work.journal.units_reused()[0][1] > 1) == (kernels > 3)
    assert work.compile(*BARE, *flags, "a.hip") == expected


@pytest.mark.parametrize("flags", [(), ("-gline-tables-only",)])
@pytest.mark.parametrize("kernels", [4, 24])
def test_the_warnings_of_occupancy_come_in_clangs_order(work, kernels, flags):
    """LLVM gives them twice for a kernel with no call, and once for one that has a call."""
    text = '#include "bare.h"\n__device__ __noinline__ void callee(int *x) { *x = 1; }\n'
    wish = "__attribute__((amdgpu_flat_work_group_size(64, 64), amdgpu_waves_per_eu(8)))"
    for number in range(kernels):
        body = f"__shared__ volatile int cells[9000]; cells[*x] = 1; {PADDING * 2}"
        body += ("callee(x);", LOOP % 1, "")[number % 3]
        text += f"__global__ {wish} void k{number}(int *x) {{ {body} }}\n"
    work.write("a.hip", text)
    expected = work.compile(*BARE, *flags, "a.hip", WAVECC_PASSTHROUGH=1)
    assert "failed to meet occupancy target" in expected
    assert work.compile(*BARE, *flags, "a.hip") == expected
    assert not optimised_again(work)


SILENCE = '#pragma clang diagnostic ignored "-Wpass-failed"\n'


@pytest.mark.parametrize(
    ("before", "flag", "is_shown"),
    [
        (SILENCE, "-Werror", False),
        ("", "-Wno-pass-failed", False),
        ('#pragma clang diagnostic warning "-Wpass-failed"\n', "-Wno-pass-failed", True),
        (f"#pragma clang diagnostic push\n{SILENCE}#pragma clang diagnostic pop\n", "-O3", True),
    ],
)
def test_warnings_that_clang_would_drop_cost_no_second_front_end(work, before, flag, is_shown):
    work.write("a.hip", f'#include "bare.h"\n{before}__global__ void k(int *x) {{{LOOP % 1}}}\n')
    expected = work.compile(*BARE, flag, "a.hip", WAVECC_PASSTHROUGH=1)
    assert work.compile(*BARE, flag, "a.hip") == expected
    assert bool(expected) == is_shown
    assert len(work.journal.where("front end", target="gfx90a")) == 1 + is_shown


def test_under_debug_information_the_pragma_at_the_loop_decides(work):
    loop = f'\n#pragma clang diagnostic error "-Wpass-failed"{LOOP % 1}'
    work.write("a.hip", f'#include "bare.h"\n{SILENCE}__global__ void k(int *x) {{{loop}}}\n')
    expected = work.compile(*BARE, "-g", "a.hip", status=1, WAVECC_PASSTHROUGH=1)
    assert work.compile(*BARE, "-g", "a.hip", status=1) == expected


def test_siblings_ask_once_and_each_is_told_in_its_own_name(cold):
    cold.write("a.hip", source(3))
    cold.compile(*BARE, "a.hip", targets="gfx1030,gfx1031")
    assert len(cold.journal.where("front end", "done")) == 3  # the host's among them
    expected = cold.compile(*BARE, "a.hip", targets="gfx1031", WAVECC_PASSTHROUGH=1)
    assert cold.compile(*BARE, "a.hip", targets="gfx1031") == expected


@pytest.mark.parametrize("wish", ["vectorize(enable)", "distribute(enable)"])
def test_remarks_that_nobody_asked_for_are_dropped(work, wish):
    loop = LOOP.replace("unroll(full)", wish) % 1
    work.write("a.hip", f'#include "bare.h"\n__global__ void kernel(int *x) {{{loop}}}\n')
    expected = work.compile(*BARE, "a.hip", WAVECC_PASSTHROUGH=1)
    assert "loop not" in expected
    assert work.compile(*BARE, "a.hip") == expected


def parsed_again(work):
    texts = work.journal.where(verdict="noted").column("text")
    return "the file was not parsed again" not in texts


def in_header(name):
    return f"template <int N> __device__ __noinline__ void {name}(int *x) {{{LOOP % 1}}}\n"


@pytest.mark.parametrize("is_precompiled", [False, True])
def test_functions_are_found_in_headers_without_a_second_parse(cold, is_precompiled):
    """The `>>` takes up locations that a run of the preprocessor alone does not have."""
    cold.write("first.h", f'#pragma once\n#include "bare.h"\n{in_header("early")}')
    cold.write("twice.h", in_header("twice"))
    text = '#include "first.h"\ntemplate <class> struct Box {};\nBox<Box<int>> box;\n'
    for space, level in (("loud", "warning"), ("quiet", "ignored"), ("late", "warning")):
        text += f'#pragma clang diagnostic {level} "-Wpass-failed"\n'
        text += f'namespace {space} {{\n#include "twice.h"\n}}\n'
    calls = "late::twice<1>(x); early<1>(x); quiet::twice<1>(x); loud::twice<1>(x); early<2>(x);"
    for name in ("a", "b", "c") if is_precompiled else ("a",):
        cold.write(f"{name}.hip", f"{text}#line 70\n__global__ void k(int *x) {{ {calls} }}\n")
    expected = cold.compile(*BARE, "a.hip", WAVECC_PASSTHROUGH=1)
    assert expected.count("loop not unrolled") == 4
    assert cold.compile(*BARE, "a.hip") == expected
    headers = cold.journal.where("precompiled header", "used").column("header")
    assert ("first.h" in headers) == is_precompiled
    assert not parsed_again(cold)


@pytest.mark.parametrize(
    "text",
    [
        f"#define KERNEL __global__ void k(int *x)\nKERNEL {{{LOOP % 1}}}\n",
        f"__global__ void k(int *x) {{\n#if __HIP_DEVICE_COMPILE__\n*x == 1;\n#endif{LOOP % 1}}}\n",
    ],
    ids=["named by a macro", "with a warning of the front end"],
)
def test_some_files_must_be_parsed_again(work, text):
    work.write("a.hip", f'#include "bare.h"\n{text}')
    expected = work.compile(*BARE, "a.hip", WAVECC_PASSTHROUGH=1)
    assert "loop not unrolled" in expected
    assert work.compile(*BARE, "a.hip") == expected
    assert parsed_again(work)


def test_a_warning_that_the_parser_silences_stays_silent(work):
    body = f"*x = __extension__ (1 + FIRST(2)); {LOOP % 1}"
    text = "#define FIRST(a, ...) a\n__attribute__((global)) void k(int *x)"
    argv = (*BARE, "-Wpedantic", work.write("a.hip", f"{text} {{ {body} }}\n"))
    expected = work.compile(*argv, "--offload-device-only", WAVECC_PASSTHROUGH=1)
    assert "1 warning generated" in expected
    assert work.compile(*argv, "--offload-device-only") == expected


@pytest.mark.light
def test_wording_asks_for_no_header_that_the_front_end_did_without(cold):
    text = f"#include <hip/hip_runtime.h>\n__global__ void k(int *x) {{{LOOP % 1}}}\n"
    assert "loop not unrolled" in cold.compile(cold.write("a.hip", text))
    assert not cold.journal.where("precompile")
    assert not parsed_again(cold)

"""`wavetool compare` must notice every kind of difference."""

import struct

import pytest
from harness import CORPUS, KERNEL, RUNTIME, llvm_tool

from wavecc.binary.code_object import CodeObject, LoadedSection, LoadedSymbol
from wavecc.compare import padding
from wavecc.compare.contents import Contents, DevicePlaces

pytestmark = pytest.mark.light

TARGET = "--offload-arch=gfx90a"
VARIABLE = (
    RUNTIME
    + """
#ifndef VALUE
#define VALUE 100
#endif
#ifndef TEXT
#define TEXT "one"
#endif
#ifndef BOUND
#define BOUND 256
#endif
#ifndef START
#define START 1
#endif
__device__ int start = START;
__device__ __noinline__ int helper(int x) { return x + VALUE; }
__global__ void calls(int *x) { *x = helper(*x); }
__global__ void text(const char **x) { *x = TEXT; }
__global__ void __launch_bounds__(BOUND) bound(int *x) { *x = 1; }
#ifdef EXTRA
__global__ void extra() {}
#endif
"""
)


def against(flags):
    return ("--against", f"{llvm_tool('clang')} {flags}")


@pytest.mark.parametrize(
    ("flag", "name", "difference"),
    [
        ("-DVALUE=101", "helper(int)", "code from byte"),
        ("""'-DTEXT="two"'""", "text(char const**)", "what the code refers to"),
        ("-DBOUND=128", "bound(int*)", "max_flat_workgroup_size 256 against 128"),
        ("-DSTART=2", "start", "data from byte 0"),
        ("-DEXTRA", "extra()", "missing from wavecc's"),
    ],
)
def test_it_names_just_what_differs(work, flag, name, difference):
    work.write("a.hip", VARIABLE)
    report = work.json("compare", *against(flag), "--", TARGET, "a.hip", status=1)
    (result,) = report["files"]
    rows = [each for each in result["kernels"] + result["others"] if not each["same"]]
    (row,) = [each for each in rows if not each["name"].startswith("(unnamed")]
    assert (report["same"], row["name"], row["target"]) == (False, name, "gfx90a")
    assert difference in "; ".join(row["differences"])


def test_data_ahead_of_the_address_that_the_code_takes(work):
    table = "const int t[] = {FIRST, 9, 4, 7, 1, 8, 3}; *x = t[*x + 1]"
    work.write("a.hip", KERNEL.replace("*x = 1", table))
    argv = (*against("-UFIRST -DFIRST=5"), "--", TARGET, "-DFIRST=2", "a.hip")
    said = work.run("wavetool", "compare", *argv, status=1).stdout
    assert "DIFFERS  variable (unnamed, in .rodata)" in said


def test_the_other_compilers_own_flags_win(work):
    work.write("a.hip", KERNEL)
    work.run("wavetool", "compare", *against("-O0"), "--", TARGET, "a.hip", status=1)


@pytest.mark.real_headers
@pytest.mark.long
def test_the_table_for_people(work):
    source = CORPUS / "arithmetic.hip"
    same = work.run("wavetool", "compare", "--", TARGET, source).stdout
    assert "5 of 5 kernels are the same" in same
    other = work.run("wavetool", "compare", *against("-ffast-math"), "--", TARGET, source, status=1)
    assert any("DIFFERS" in line and "library(" in line for line in other.stdout.splitlines())


def test_it_leaves_the_outputs_of_the_command_alone(work):
    work.write("a.hip", KERNEL)
    work.write("a.o", "mine")
    work.run("wavetool", "compare", "--", TARGET, "-MD", "-c", "a.hip", "-o", "a.o")
    assert work.names() == ["a.hip", "a.o"]
    assert (work / "a.o").read_text() == "mine"


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        ("-- absent.hip", "no such file: 'absent.hip'"),
        ("-- -S a.hip", "with -S there is no object"),
        ("-- -fgpu-rdc a.hip", "no machine code to compare"),
        ("-- -O3", "name no HIP or CUDA source"),
        ("-- -Dkernel=1 a.hip", "neither compiler can compile a.hip"),
        ("--against absent -- a.hip", "no program that can be run"),
    ],
)
def test_bad_usage(work, argv, cause):
    work.write("a.hip", KERNEL)
    assert cause in work.run("wavetool", "compare", *argv.split(), TARGET, status=2).stderr


def test_the_padding_of_a_loop_is_no_difference_in_a_function_that_lies_elsewhere():
    nop, add, other_add, branch = 0xBF800000, 0x80008100, 0x80008200, 0xBFA10000

    def function(place, *words):
        data = struct.pack(f"<{len(words)}I", *words)
        return Contents(True, "local", len(data), data, (), place)

    plain = function(0, branch + 1, add, add)
    assert padding.is_all_that_differs(plain, function(8, branch + 3, add, nop, nop, add))
    assert not padding.is_all_that_differs(plain, function(0, branch + 3, add, nop, nop, add))
    assert not padding.is_all_that_differs(plain, function(8, branch + 4, add, nop, nop, add))
    assert not padding.is_all_that_differs(plain, function(8, branch + 2, add, nop, other_add))


def test_nor_does_it_move_the_places_in_debug_information():
    nop, add = 0xBF800000, 0x80008100
    text = LoadedSection(".text", 100, 24, struct.pack("<6I", nop, add, nop, nop, add, add), True)
    places = DevicePlaces(CodeObject(0, 0, (text,), (LoadedSymbol("f", 104, 20, ""),), (), {}, {}))
    assert [places.name(address) for address in (104, 116, 120)] == ["f+0", "f+4", "f+8"]

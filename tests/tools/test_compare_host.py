"""The comparison of host code and debug information finds what is wrong, and nothing else."""

import pytest
from harness import BARE, llvm_tool, long

from wavecc.binary import Region, host_object
from wavecc.binary.elf import Elf
from wavecc.compare import comparison
from wavecc.compare.comparison import DEBUG_ENTRY, FUNCTION, HOST, LINE_TABLE, VARIABLE
from wavecc.errors import WaveccError

TARGET = "gfx90a"
HEADER = """#pragma once
#include "bare.h"
namespace library { struct Unused { int x; }; int unused(Unused); }
using library::Unused;
using library::unused;
struct Point { int x; FIELD y; template <class T> T as() const { return T(x); } };
int outside(const char *, double), other(const char *, double);
template <class T> constexpr T square(T x) { T y = x * x; return y; }
"""
# Each has lines of its own, so that their order changes nothing else.
PARTS = (
    """static int calls = START, hits;
static __noinline__ int count(int x) { hits = 5; return calls += x + hits; }
static __noinline__ int tally(int x) { return calls -= x + hits++; }
int first(Point p) { return CALLEE(TEXT, 1.5) + LOCAL(p.as<int>()) + count(1) * tally(2) + ADDED; }
""",
    """thread_local int mine;
int second(int x) {
  static int seen;
  switch (x) {
  case 0: return outside("a", 2);
  case CASE: return outside("b", 3) + 1;
  case 3 - CASE: return 7 * outside("c", SCALE);
  case 3: return mine;
  case 4: return seen++;
  }
  try { int NAME = square(x); return other(__FILE__, NAME); } catch (CAUGHT) { return 1; }
}
""",
    """__device__ int table[4];
__device__ __noinline__ int helper(int x) { static int sum; return sum += table[x]; }
__global__ void one(int *x, const char **text) {
  int NAME = square(*x);
  *x = helper(NAME), *text = "one";
}
""",
    """__device__ long total;
__global__ void two(Point *p, const char **text) {
#line SHIFTED
  total = square(p->x);
  *text = "second";
}
long third(Point p) { return p.as<long>(); }
""",
)
INITIALISERS = ('int early = outside("early", 1);\n', 'int late = outside("late", 2);\n')
MACROS = {
    "FIELD": "int",
    "START": "3",
    "CALLEE": "outside",
    "LOCAL": "count",
    "TEXT": '"text"',
    "ADDED": "10",
    "CASE": "1",
    "SCALE": "2.5",
    "NAME": "value",
    "CAUGHT": "int",
    "SHIFTED": "900",
}


def numbered(parts):
    return [f"#line {100 * number + 100}\n{part}" for number, part in enumerate(parts)]


SOURCE = numbered((*PARTS, *INITIALISERS))


def build(work, flags, parts=SOURCE, **macros):
    """Returns clang's object and its files of split DWARF. The source's checksum never changes."""
    work.write("header.h", HEADER)
    work.write("a.hip", '#include "header.h"\n#include "parts.h"\n')
    work.write("parts.h", '#line 1 "parts"\n' + "".join(parts))
    defined = (f"-D{name}={value}" for name, value in (MACROS | macros).items())
    argv = ("-x", "hip", f"--offload-arch={TARGET}", "-cuid=same", *BARE, *defined, *flags.split())
    work.run(llvm_tool("clang"), *argv, "-c", "a.hip", "-o", "a.o")
    dwos = {HOST: work / "a.dwo", TARGET: work / f"a_{TARGET}.dwo"}
    return (work / "a.o").read_bytes(), {k: v.read_bytes() for k, v in dwos.items() if v.exists()}


def differences(ours, theirs):
    assert ours != theirs
    verdicts = comparison.compare(ours[0], theirs[0], ours[1], theirs[1])
    assert [verdict for verdict in verdicts if verdict.not_compared] == []
    return {
        (x.target, x.kind, x.symbol): "; ".join(x.differences) for x in verdicts if x.differences
    }


@pytest.mark.parametrize(
    "flags",
    [
        "-O0 -g",
        "-O2 -g -gsplit-dwarf",
        "-O3 -gdwarf-4 -gz -ffunction-sections -fdata-sections -fPIC",
        long("-O1 -gline-tables-only -fno-pic"),
        long("-O2 -g"),
        long("-O0 -g -ffunction-sections -fdata-sections"),
        long("-O2 -gdwarf-4 -gsplit-dwarf"),
        long("-O2 -g -fdebug-types-section"),
    ],
)
def test_the_order_of_definitions_is_no_difference(work, flags):
    reordered = [SOURCE[4], SOURCE[3], SOURCE[1], SOURCE[5], SOURCE[2], SOURCE[0]]
    assert differences(build(work, flags), build(work, flags, reordered)) == {}


def test_a_malformed_object_is_refused(work):
    sound, _ = build(work, "-O0")
    table = Elf(Region.of_bytes(sound, "a.o")).named(".rela.text")[0].number
    symbol = host_object.section_table(sound)[1][table].offset + 12  # of its first relocation
    damaged = sound[:symbol] + b"\xff" * 4 + sound[symbol + 4 :]
    with pytest.raises(WaveccError, match="cannot read one of the objects"):
        comparison.compare(sound, damaged)


FIRST, SECOND = "_Z5first5Point", "_Z6secondi"


def test_each_change_of_host_code_is_found(work):
    changes = [
        ({"ADDED": "11"}, FUNCTION, FIRST, "code from byte"),
        ({"CALLEE": "other"}, FUNCTION, FIRST, "what the code refers to"),
        ({"LOCAL": "tally"}, FUNCTION, FIRST, "what the code refers to"),
        ({"TEXT": '"test"'}, FUNCTION, FIRST, "what the code refers to"),
        ({"SCALE": "3.5"}, FUNCTION, SECOND, "what the code refers to"),
        ({"CASE": "2"}, FUNCTION, SECOND, "what the code refers to"),
        ({"START": "4"}, VARIABLE, "_ZL5calls", "data from byte 0"),
        ({"CAUGHT": "unsigned"}, VARIABLE, f"(unwinding of {SECOND})", "what the data refers to"),
    ]
    original = build(work, "-O0")
    for macros, kind, symbol, words in changes:
        found = differences(original, build(work, "-O0", **macros))
        assert words in found.pop((HOST, kind, symbol))
        assert [key for key in found if key[1] == FUNCTION] == []
    hidden = differences(original, build(work, "-O0 -fvisibility=hidden"))
    assert "global default" in hidden[HOST, FUNCTION, FIRST]


@pytest.mark.parametrize(
    ("keyword", "kind", "symbol"),
    [
        ("", FUNCTION, "_GLOBAL__sub_I_a.hip"),
        ("inline ", VARIABLE, "(initialisers, in .init_array)"),
    ],
)
def test_the_order_in_which_initialisers_run_is_a_difference(work, keyword, kind, symbol):
    early, late = numbered(keyword + line for line in INITIALISERS)
    found = differences(build(work, "-O0", [early, late]), build(work, "-O0", [late, early]))
    assert [*found] == [(HOST, kind, symbol)]


@pytest.mark.parametrize("flags", ["-O0 -g", "-O2 -g -gsplit-dwarf", long("-O2 -gdwarf-4 -gz")])
def test_each_change_of_debug_information_is_found(work, flags):
    original = build(work, flags)
    found = differences(original, build(work, flags, SHIFTED=901, NAME="renamed", FIELD="unsigned"))
    assert "line 900 against 901" in found[TARGET, LINE_TABLE, "_Z3twoP5PointPPKc"]
    assert "line 903 against 904" in found[HOST, LINE_TABLE, "_Z5third5Point"]
    for target, function in ((HOST, SECOND), (TARGET, "_Z3onePiPPKc")):
        assert any(key[:2] == (target, DEBUG_ENTRY) and function in key[2] for key in found)
        assert 'member "y": type' in found[target, DEBUG_ENTRY, "Point"]
    assert {kind for _, kind, _ in found} == {LINE_TABLE, DEBUG_ENTRY}
    lost = differences(
        build(
            work,
            flags,
            [x.replace("thread_local", "[[gnu::nodebug]] thread_local") for x in SOURCE],
        ),
        original,
    )
    assert lost[HOST, DEBUG_ENTRY, "mine"] == "missing from wavecc's"


def host_only(work, *flags):
    macros = (f"-D{name}={value}" for name, value in MACROS.items())
    work.run(
        llvm_tool("clang"),
        "-x",
        "hip",
        "--cuda-host-only",
        "-cuid=same",
        *BARE,
        *macros,
        "-g",
        *flags,
    )


def test_only_the_using_declarations_of_headers_may_be_lost(work):
    def compiled(own, *flags):
        work.write("a.hip", f'#include "{header}"\nint f(Point p) {{ return square(p.x); }}\n{own}')
        host_only(work, *flags, "-c", "a.hip", "-o", "a.o")
        return (work / "a.o").read_bytes(), {}

    header = work.write("header.h", HEADER)
    host_only(work, "-c", "-Xclang", "-emit-pch", header, "-o", "header.pch")
    plain = compiled("")
    precompiled = compiled("", "-Xclang", "-include-pch", "-Xclang", "header.pch")
    assert b"Unused" in plain[0] and b"Unused" not in precompiled[0]
    assert differences(precompiled, plain) == {}
    found = differences(plain, compiled("using namespace library;"))
    assert found == {
        (HOST, LINE_TABLE, str(work / "a.hip")): "the file's checksum",
        (HOST, DEBUG_ENTRY, f"(imported_module at {work / 'a.hip'}:3)"): "missing from wavecc's",
    }


def test_checksums_may_be_gained_and_not_lost(work):
    def compiled(*flags):
        host_only(work, *flags, "-c", "a.hip", "-o", "a.o")
        return (work / "a.o").read_bytes(), {}

    unlisted = '#ifdef USES\n#line 1 "no such file"\nusing namespace library;\n#endif\n'
    work.write("a.hip", f"namespace library {{}}\nint f() {{ return 1; }}\n{unlisted}")
    with_checksums, without = compiled(), compiled("-DUSES")
    assert differences(with_checksums, without) == {}
    assert [*differences(without, with_checksums).values()] == ["the file's checksum"]


def test_the_order_of_instantiations_is_no_difference(work):
    template = """template <class T> struct Box { typedef long Size; Size size(Size n) const; };
template <class T> long Box<T>::size(Size n) const { return n; }
"""
    users = (f"long of(Box<{name}> box) {{ return box.size(1); }}\n" for name in ("int", "char"))
    first, second, third = numbered((template, *users))
    original = build(work, "-O0 -g", [first, second, third])
    assert differences(original, build(work, "-O0 -g", [first, third, second])) == {}
    moved = build(work, "-O0 -g", [first.replace("};\n", "};\n\n"), second, third])
    assert "decl_line" in differences(original, moved)[HOST, DEBUG_ENTRY, "_ZNK3BoxIiE4sizeEl"]


@pytest.mark.parametrize(("flags", "reason"), [("-flto", "bitcode"), ("-g -gsplit-dwarf", ".dwo")])
def test_it_says_what_it_could_not_compare(work, flags, reason):
    data, _ = build(work, flags)
    assert any(reason in verdict.not_compared for verdict in comparison.compare(data, data))


def test_against_another_compiler_the_host_counts_only_if_asked(work):
    work.write("a.hip", '#include "bare.h"\n__global__ void k() {}\nint f() { return N; }\n')
    other = ("--against", f"{llvm_tool('clang')} -UN -DN=2")
    argv = ("--", f"--offload-arch={TARGET}", *BARE, "-g", "-gsplit-dwarf", "-DN=1", "a.hip")
    assert work.json("compare", *other, *argv)["same"]
    (result,) = work.json("compare", *other, "--all", *argv, status=1)["files"]
    assert [(x["target"], x["name"]) for x in result["others"] if not x["same"]] == [(HOST, "f()")]
    (result,) = work.json("compare", *argv)["files"]
    compared = {(each["target"], each["kind"]) for each in result["others"]}
    assert compared >= {(x, y) for x in (HOST, TARGET) for y in (LINE_TABLE, DEBUG_ENTRY)}
    assert result["not_compared"] == []


def test_equal_string_literals_may_have_the_line_of_either(work):
    one, other = (f'#line {n}0\nconst char *f{n}() {{ return "text"; }}\n' for n in (1, 2))
    work.write("a.hip", f"#ifdef SWAPPED\n{other}{one}#else\n{one}{other}#endif\n")
    against = ("--all", "--against", f"{llvm_tool('clang')} -DSWAPPED")
    argv = ("--", f"--offload-arch={TARGET}", *BARE, "-g", "a.hip")
    (result,) = work.json("compare", *against, *argv)["files"]
    assert not result["identical"] and result["not_compared"] == []

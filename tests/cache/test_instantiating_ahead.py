"""A large header instantiates its templates as it is built, unless the file could change them."""

import pytest
import sdks
from harness import BARE

pytestmark = pytest.mark.promise

PADDING = "//" + "x" * (6 << 20) + "\n"
HEADER = """#pragma once
#include "bare.h"
namespace lib { struct Tag {}; inline int pick(...) { return 1; } }
template <class T> struct Trait { static constexpr int value = 1; };
template <class T> struct Undefined;
template <class T> constexpr int weight = 1;
struct Incomplete;
template <class T> constexpr int is_whole(decltype(sizeof(T))) { return 2; }
template <class T> constexpr int is_whole(...) { return 1; }
template <class T> __attribute__((host, device, noinline)) int both(T x) { return x + 1; }
template <class T> __device__ __noinline__ int device(T x) { return x + 2; }
template <class T> int outlined(T x) { return 7; }
template <class T, class U> int chosen(T x) {
  return pick(x) + 10 * Trait<T *>::value + 100 * weight<T *> + 1000 * is_whole<U>(0) +
         10000 * is_whole<Undefined<T>>(0) + both(sizeof(T)) + outlined(x);
}
int early() { return chosen<lib::Tag, Incomplete>({}); }
__device__ int on_device(int x) { return device(x); }
int declared();
"""
SPOILERS = {
    "an overload": "namespace lib { int pick(Tag) { return 2; } }",
    "an overload by `using`": "int pick(lib::Tag);\nnamespace lib { using ::pick; }",
    "a partial specialisation": "template <class T> struct Trait<T *> { enum { value = 2 }; };",
    "that of a variable": "template <class T> constexpr int weight<T *> = 2;",
    "a class": "struct Incomplete {};",
    "a template": "template <class T> struct Undefined {};",
    "a specialisation of none": "template <> struct Undefined<lib::Tag> {};",
    "an extern template": "extern template int outlined(lib::Tag);",
    "a pragma": "#pragma clang optimize off",
}


def after_an_edit(work, source, header=HEADER, flags=()):
    work.write("lib/padding.h", PADDING)
    work.write("lib/big.h", f'{header}#include "padding.h"\n')
    flags = ("--offload-arch=gfx90a", *BARE, "-O1", *flags, "-Ilib", "a.hip")
    work.write("a.hip", f"#include <big.h>\n\n{source}\n")
    work.compile(*flags)
    work.write("a.hip", f"#include <big.h>\n{source}\n")
    (result,) = work.json("compare", "--", *flags)["files"]
    assert [part for part in result["kernels"] + result["others"] if not part["same"]] == []
    return work.journal_of("wavecc", "-c", *flags)


def instantiated(work):
    """Returns the passes whose header has instantiated its templates."""
    front_ends = work.journal.where("front end", "done")
    builds = (work.folder.parent / "cache/headers").glob("*/record")
    ahead = {str(path.parent) for path in builds if b" pick\\n" in path.read_bytes()}
    return sorted(x["target"] for x in front_ends if any(y[:-9] in ahead for y in x["argv"]))


def test_what_a_file_usually_declares_costs_nothing(cold):
    source = """namespace mine { int pick(lib::Tag) { return 2; } }
using namespace mine;
int pick(int);
int declared() { return early(); }
template <> struct Trait<int> {};
template <class T> int own(T x) { return outlined(x); }
template int own(int);
template int outlined(char);
struct Own { friend bool operator==(Own, Own) { return true; } };
__global__ void kernel(int *x) {
#pragma unroll
  for (int i = 0; i < 2; i++) x[i] = device(*x);
}"""
    assert not after_an_edit(cold, source).where(verdict="unused")
    assert instantiated(cold) == ["gfx90a", "host"]


@pytest.mark.parametrize("source", SPOILERS.values(), ids=SPOILERS)
def test_a_file_that_could_change_them_gets_a_header_without(cold, source):
    assert after_an_edit(cold, source).users_of("big.h") == ["gfx90a", "host"]
    assert instantiated(cold) == []


def test_device_code_keeps_its_order(cold):
    after_an_edit(cold, "__global__ void kernel(unsigned long *x) { *x = both(*x); }")
    assert instantiated(cold) == ["host"]


@pytest.mark.parametrize(
    "more",
    [
        "template <class T> int ran = declared();\n"
        "template <class T> int use() { return ran<T>; }\nint f() { return use<int>(); }",
        "template <class T> void warns(T x) { x + 1; }\nvoid f() { warns(1); }",
        "template <class T> int fails() { return sizeof(T); }\n"
        "int f() { return fails<Incomplete>(); }",
    ],
    ids=["an initialiser", "a warning", "an error that the file mends"],
)
def test_a_header_whose_templates_must_wait(cold, more):
    journal = after_an_edit(cold, "struct Incomplete {};", f"{HEADER}{more}\n")
    assert instantiated(cold) == []
    assert not journal.where(why="instantiated_ahead")
    assert journal.users_of("big.h") == ["gfx90a", "host"]


@pytest.mark.parametrize("flag", ["-g", "-fstandalone-debug"])
def test_no_header_changes_which_classes_clang_24_describes(cold, flag):
    """It only declares a class until a constexpr constructor of that class has a body."""
    more = """template <class T> struct Box { constexpr Box(T x) : value(x) {} T value; };
template <class T> T unboxed(T x) { return Box<T>(x).value; }
int before(Box<long> *box) { return box->value; }
inline int unused() { return unboxed(1) + Box<long>(1).value; }
"""
    source = "int after(Box<int> *box) { return box->value; }\n__global__ void kernel() {}"
    journal = after_an_edit(sdks.use_debians(cold, 24), source, HEADER + more, ["-g", flag])
    if flag == "-g":
        assert journal.users_of("big.h") == []
        assert journal.where(why="constructor_homing").targets() == ["gfx90a", "host"]
    else:
        assert journal.users_of("big.h") == instantiated(cold) == ["gfx90a", "host"]

"""Each thing that clang leaves out of a precompiled header, against plain clang."""

import re

import pytest
from harness import KERNEL, ROOT, RUNTIME

pytestmark = pytest.mark.promise

# The macro empties clang's wrapper, in which a compile spends most of its time.
QUICK = ("-D__CLANG_HIP_RUNTIME_WRAPPER_H__", "-nogpulib", f"-I{ROOT}/tests/inputs/programs")
BOTH_SIDES = "inline __attribute__((host, device))"
ON_DEVICE = "__global__ void kernel(int *x) { *x = wrong(*x); }"


def outcome(work, *argv, **variables):
    """Returns the verdict, the diagnostics and the object."""
    (work / "a.o").unlink(missing_ok=True)
    command = ("wavecc", "--offload-arch=gfx90a", "-cuid=test", "-c", "a.hip", *argv)
    child = work.start(*command, **variables)
    lines = child.communicate()[1].splitlines()
    diagnostics = {line for line in lines if re.match(r"\S+:\d+:\d+: |In file included", line)}
    code = (work / "a.o").read_bytes() if child.returncode == 0 else None
    return child.returncode, diagnostics, code


def compare_after_an_edit(work, library, source, *flags, folder="lib", is_same=True):
    """Returns clang's outcome, and the journal of ours."""
    work.write("lib/thrust/mine.h", f'#pragma once\n#include "bare.h"\n{library}\n')
    flags = (*QUICK, f"-I{folder}", *flags)
    work.write("a.hip", "#include <thrust/mine.h>\n")
    if outcome(work, *flags)[0]:  # only a compile that went well counts
        work.write("a.hip", f"#include <thrust/mine.h>\n\n{source}\n")
        outcome(work, *flags)
    work.write("a.hip", f"#include <thrust/mine.h>\n{source}\n")
    expected = outcome(work, *flags, WAVECC_PASSTHROUGH=1)
    compared = slice(None if is_same else -1)  # bitcode never has clang's very bytes
    assert outcome(work, *flags, WAVECC_JOURNAL=work.new_journal())[compared] == expected[compared]
    assert outcome(work, *flags)[compared] == expected[compared]
    return expected, work.journal


def assert_the_header_served(journal):
    assert journal.users_of("thrust/mine.h")
    assert not journal.where(verdict="unused")
    assert not journal.where(verdict="bypassed")


DEFERRED = {
    "a host function": "inline int host() { return 1; }\n%s int wrong(int) { return host(); }",
    "a branch that is folded": "int host();\n%s int wrong(int) { return false ? host() : 1; }",
    "a host variable": "int host;\n%s int wrong(int) { return host; }",
    "throw": "%s int wrong(int x) { if (false) throw 1; return x; }",
    "a constraint": '%s int wrong(int x) { if (false) asm("" : "+x"(x)); return x; }',
    "a chain": "int host();\nconstexpr int inner(int x) { return x ? host() : 0; }\n"
    "%s int wrong(int x) { return inner(x); }",
    "an instance": "int h();\ntemplate <class T> constexpr T in(T x) { return x ? h() : 0; }\n"
    "static_assert(!in(0));\n%s int wrong(int x) { return in(x); }",
}


@pytest.mark.parametrize("library", DEFERRED.values(), ids=DEFERRED)
def test_a_deferred_error_in_device_code(cold, library):
    (status, *_), journal = compare_after_an_edit(cold, library % BOTH_SIDES, ON_DEVICE)
    assert status == 1
    assert journal.where(why="deferred_error")


@pytest.mark.parametrize("flags", [(), ("-fopenmp",)])
def test_a_deferred_error_in_host_code(cold, flags):
    library = f"__device__ int device();\n{BOTH_SIDES} int wrong() {{ return device(); }}"
    (status, *_), journal = compare_after_an_edit(
        cold, library, "int f() { return wrong(); }", *flags
    )
    assert status == 1
    assert journal.where(why="deferred_error")


@pytest.mark.parametrize("flags", [(), ("-fopenmp",)])
def test_a_deferred_error_that_nothing_reaches_costs_no_header(cold, flags):
    library = f"{DEFERRED['throw'] % BOTH_SIDES}\n__device__ int device();\n"
    library += f"{BOTH_SIDES} int idle() {{ return device(); }}"
    source = "int host() { return wrong(1); }\ninline __device__ int unused() { return wrong(2); }"
    (status, *_), journal = compare_after_an_edit(cold, library, source, *flags)
    assert status == 0
    assert_the_header_served(journal)


def test_a_deferred_error_in_the_standard_library(work):
    body = 'std::string_view text("hello", 5); *x = text.substr(1, 2).size();'
    work.write("a.hip", f"{RUNTIME}#include <string_view>\n{KERNEL.replace('*x = 1;', body)}")
    said = work.compile("a.hip", targets="gfx90a,gfx1100", status=1)
    assert "reference to __host__ function '__throw_out_of_range_fmt'" in said
    assert work.journal.where(why="deferred_error")


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("__global__ void k(int *x) { if (false) std::memset(x, 0, 4); }", 1),
        ("inline __device__ void idle(int *x) { std::memset(x, 0, 4); }", 0),
    ],
)
def test_cstring_ahead_of_the_runtime_counts_in_code_that_is_left_out(work, code, status):
    work.write("a.hip", f"#include <cstring>\n{RUNTIME}{code}")
    work.compile("a.hip", status=status, WAVECC_PASSTHROUGH=1)
    work.compile("a.hip", targets="gfx90a,gfx1100", status=status)
    assert work.journal.where(why="include_order")


CALL = "template <class F> __attribute__((noinline)) int call(F f) { return f(); }\n"
TAGGED = """static const int tag __attribute__((type_tag_for_datatype(mine, float))) = 7;
void send(void *, int) __attribute__((pointer_with_type_tag(mine, 1, 2)));"""
# Each has the library, the source, the reason's name and a part of the reason's subject.
LOST = {
    "a pushed macro": (
        '#define M 1\n_Pragma("push_macro(\\"M\\")")\n#undef M\n#define M 2',
        '#pragma pop_macro("M")\nint m = M;',
        "popped_pragma",
        "",
    ),
    "pushed diagnostics": (
        '#pragma GCC diagnostic push\n#pragma GCC diagnostic ignored "-Wunused-value"',
        "int first;\n#pragma GCC diagnostic pop\nvoid f(int x) { x + 1; }",
        "popped_pragma",
        "",
    ),
    "a deprecated macro": (
        "#define M 1\n#pragma clang deprecated(M)",
        "int m = M;",
        "unsaved_pragma",
        "deprecated",
    ),
    "a final macro": ("#define M 1\n#pragma clang final(M)", "#undef M", "unsaved_pragma", "final"),
    "visibility": (
        "#pragma GCC visibility push(hidden)",
        "int f() { return 1; }",
        "unsaved_pragma",
        "visibility",
    ),
    "a section": ('#pragma clang section data="mine"', "int x = 1;", "unsaved_pragma", "section"),
    "an attribute": (
        "#pragma clang attribute a.push(__attribute__((cold)), apply_to = function)",
        "int f() { return 1; }\n#pragma clang attribute a.pop",
        "header_fails_alone",
        "",
    ),
    "another name": (
        "#pragma redefine_extname old renamed",
        'extern "C" int old() { return 1; }',
        "unsaved_pragma",
        "redefine_extname",
    ),
    "the evaluation method": (
        "#pragma clang fp eval_method(double)",
        "float f(float a, float b) { return a * b + a; }",
        "unsaved_pragma",
        "fp eval_method",
    ),
    "the count of tokens": ("int a, b, c;", "#pragma clang max_tokens_here 9", "counts_tokens", ""),
    "the main file": ("const char *base = __BASE_FILE__;", "", "unsaved_state", "__BASE_FILE__"),
    "the numbers of lambdas": (
        CALL + "static auto one = [] { return 1; };",
        "static auto two = [] { return 2; };\nint f() { return call(one) + 10 * call(two); }",
        "lambda_numbers",
        "",
    ),
    "the numbers of a class's lambdas": (
        CALL + "struct S { static_assert([] { return 1; }() == 1); static int b; };",
        "int S::b = call([] { return 2; });",
        "lambda_numbers",
        "",
    ),
    "a built-in macro": (
        "#pragma GCC system_header\n#undef __has_builtin",
        "#ifdef __has_builtin\nint has;\n#endif",
        "unsaved_pragma",
        "undefined",
    ),
    "the main file, as an operand": (
        "#if __has_include(__BASE_FILE__)\nint has;\n#endif",
        "",
        "unsaved_state",
        "__BASE_FILE__",
    ),
    "the kinds of sections": (
        'int a __attribute__((section("s"))) = 1;',
        'extern const int b __attribute__((section("s"))) = 1;',
        "unsaved_state",
        "named sections",
    ),
    "the lines of pasted tokens": (
        "#define JOIN(a, b) a##b\nint JOIN(one, two);",
        "[[deprecated]] int xy;\nint f() { return JOIN(x, y); }",
        "diagnostic_in_header",
        "",
    ),
    "the depth of an include": ("int depth = __INCLUDE_LEVEL__;", "", "unsaved_state", "LEVEL"),
    "the numbers of unnamed types": (
        "static struct { __device__ int operator()() const { return 1; } } first;\n"
        "template <class F> __global__ void apply(int *x, F f) { *x = f(); }",
        "static struct { __device__ int operator()() const { return 2; } } second;\n"
        "void f(int *x) { apply<<<1, 1>>>(x, second); }",
        "unnamed_type",
        "",
    ),
    "an explicit instantiation": (
        "int next();\ntemplate <class T> int late = next();\ninline int early = next();\n"
        "template int late<int>;",
        "",
        "unsaved_state",
        "explicit instantiation",
    ),
    "type tags": (TAGGED, "void f(int *x) { send(x, 7); }", "unsaved_state", "type tags"),
}


@pytest.mark.parametrize(("library", "source", "why", "subject"), LOST.values(), ids=LOST)
def test_what_clang_does_not_save(cold, library, source, why, subject):
    _, journal = compare_after_an_edit(cold, library, source)
    assert any(subject in event["subject"] for event in journal.where(why=why))


ON_HOST_PASS = "#ifndef __HIP_DEVICE_COMPILE__\n%s\n#endif\n"
VARIABLES = {
    "static": "namespace { static __device__ int v; }\ninline void *address() { return &v; }",
    "inline": "inline __device__ int v;\n" + ON_HOST_PASS % "inline void *address() { return &v; }",
    "several": "static __device__ int w, v = 2;\nvoid *both[] = {&v, &w};",
    "a template's": "template <int N> __device__ int t = N;\nstatic __device__ int v;\n"
    "inline void *address() { return &t<3>; }",
    "a member": "struct S { static __device__ int m; };\nstatic __device__ int v;\n"
    "inline void *address() { return &S::m; }\n#define MORE __device__ int S::m;",
}


@pytest.mark.parametrize("library", VARIABLES.values(), ids=VARIABLES)
def test_a_variable_that_only_the_headers_host_code_uses(cold, library):
    source = "__global__ void kernel(int *x) { *x = v; }\n#ifdef MORE\nMORE\n#endif"
    (status, *_), journal = compare_after_an_edit(cold, library, source)
    assert status == 0
    assert_the_header_served(journal)


@pytest.mark.parametrize(
    "library",
    [
        "extern __device__ int v;\nvoid *address() { return &v; }",
        "__global__ void elsewhere();\nvoid launch() { elsewhere<<<1, 1>>>(); }",
    ],
)
def test_what_the_host_uses_of_another_file_under_rdc(cold, library):
    _, journal = compare_after_an_edit(cold, library, "", "-fgpu-rdc", is_same=False)
    assert journal.where(why="host_uses_variable", target="gfx90a")


def test_the_time_is_never_precompiled(cold):
    _, journal = compare_after_an_edit(cold, "constexpr char year = __DATE__[7];", "", "-w")
    assert journal.where("precompiled header", why="unrepeatable")
    assert journal.where("cache", "not_kept", why="unrepeatable")
    assert "uses the date or the time" in cold.compile(*QUICK, "-Ilib", "a.hip", "-v")


@pytest.mark.parametrize(
    ("library", "source"),
    [
        ("class Idle { int field; };", ""),
        ("class Idle { int field; void f(); };", "void Idle::f() {}"),
        ("class Idle { int field; friend struct Friend; };", "struct Friend {};"),
        ('#pragma clang diagnostic warning "-Wunused"\nclass Idle { int field; };', ""),
        ("class Idle { int field; friend void f(); };", "void f() {}"),
        ("#ifndef __HIP_DEVICE_COMPILE__\nclass Idle { int field; };\n#endif", ""),
    ],
)
def test_a_private_field_that_nothing_uses(cold, library, source):
    flags = () if "#pragma" in library else ("-Wall",)
    (_, diagnostics, _), _ = compare_after_an_edit(cold, library, source, *flags)
    assert any("private field" in line for line in diagnostics)


SAVED = """
#pragma push_macro("M")
#pragma pop_macro("M")
#pragma push_macro("LEFT")
#pragma GCC visibility push(hidden)
int hidden();
#pragma GCC visibility pop
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wunused-value"
#pragma pack(2)
#pragma clang fp reassociate(on)
#pragma clang optimize off
#pragma clang force_cuda_host_device begin
const int first = __COUNTER__;
template <class T> struct Elsewhere {};
extern template struct Elsewhere<int>;
inline auto own_numbering = [] { return 1; };
"""


def test_what_clang_saves_costs_no_header(cold):
    source = """struct S { char c; int i; };
float f(float a, float b) { a + b; return a + 1 + b + 2 + sizeof(S) + __COUNTER__; }
#pragma clang force_cuda_host_device end
int g() { return hidden() + own_numbering(); }"""
    (status, *_), journal = compare_after_an_edit(cold, SAVED, source, "-Wno-pragma-pack")
    assert status == 0
    assert_the_header_served(journal)


@pytest.mark.parametrize("folder", ["lib", "./lib", "lib/./", "lib/../lib"])
def test_a_header_keeps_the_spelling_of_its_path(cold, folder):
    library = """template <class T> const char *type(T) { return __PRETTY_FUNCTION__; }
template <class T> const char *file() { return __builtin_FILE(); }
inline const char *lambda() { return type([] {}); }
[[deprecated]] inline void old() {}"""
    source = "const char *names[] = {lambda(), file<int>()};\nvoid f() { old(); }"
    (_, diagnostics, code), journal = compare_after_an_edit(cold, library, source, folder=folder)
    assert f"{folder.rstrip('/')}/thrust/mine.h".encode() in code
    assert any("mine.h" in line for line in diagnostics)
    assert_the_header_served(journal)


def test_assert_is_not_included_again_behind_a_library(cold):
    cold.write("lib/thrust/mine.h", "#pragma once\n#define NDEBUG\n")
    for name in "ab":
        text = "#include <cassert>\n#include <thrust/mine.h>\nvoid %s(int x) { assert(x); }\n"
        cold.write("a.hip", text % name)
        cold.compile(*QUICK, "-Ilib", "a.hip")
        assert b"__assert_fail" in (cold / "out.o").read_bytes()


def test_definitions_in_and_out_of_namespaces_keep_their_order(cold):
    library = """int next();
namespace early { inline int base = next(); int function() { return 1; } }
inline int twice = 2 * early::base;
namespace { int hidden = next(); }
int function() { return hidden; }
__attribute__((constructor)) void last() { next(); }"""
    assert_the_header_served(compare_after_an_edit(cold, library, "int own = next();")[1])


def test_a_diagnostic_never_names_the_stub(cold):
    (cold / "real").mkdir()
    (cold / "link").symlink_to("real")
    cold.environ["WAVECC_CACHE_DIR"] = str(cold / "link")
    library = "template <class T> void f(T x) { x + 1; }"
    flags = ("-fdiagnostics-absolute-paths",)
    _, journal = compare_after_an_edit(cold, library, "template void f(int);", *flags)
    assert journal.where(why="diagnostic_in_header")


def test_a_folder_with_the_name_of_a_standard_header_costs_no_header(work):
    work.write("include/utility/mine.h", "")
    work.write("a.hip", f"{KERNEL}#include <utility/mine.h>\n")
    journal = work.same_as_clang("--offload-arch=gfx90a,gfx1100", "-Iinclude", "a.hip")
    assert not journal.where(why="shadowed_header")
    assert journal.users_of("hip/hip_runtime.h")

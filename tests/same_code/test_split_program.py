"""A file that is split for speed is still the program that clang makes of it."""

import pytest
from harness import BARE

from wavecc.compare import comparison

pytestmark = pytest.mark.promise

HEAD = '#include "bare.h"\n#define __constant__ __attribute__((constant))\n'
BOUND = "__attribute__((amdgpu_flat_work_group_size(1, {})))"


def kernels(expressions, count=44, attribute=lambda _: ""):
    """Enough of them for several units. They take the expressions in turn, and store each."""
    ballast = " ".join(f"o[{n + 20}] = o[{n + 21}] * {n + 3};" for n in range(22))
    return "".join(
        f"__global__ {attribute(n)} void k{n}(unsigned *o) {{ unsigned i = *o; "
        "if (__builtin_amdgcn_workitem_id_x()) return; "
        f"if (i == {n + 99}) {{ {ballast} }} *o = {expressions[n % len(expressions)]}; }}\n"
        for n in range(count)
    )


def unit_count(journal):
    ((_, units),) = journal.units_reused()
    return units


def was_divided_again(journal):
    return bool(journal.where("units", "noted"))


def assert_clangs(work, text):
    """Returns the journal of the file's compile."""
    work.write("a.hip", HEAD + text)
    argv = ("-O3", *BARE, "-cuid=test", "a.hip")
    work.compile(*argv, WAVECC_PASSTHROUGH=1)
    clangs = (work / "out.o").read_bytes()
    work.compile(*argv)
    assert not work.journal.where("plain clang")
    verdicts = comparison.compare((work / "out.o").read_bytes(), clangs)
    assert sum(verdict.kind == comparison.KERNEL for verdict in verdicts) > 40
    assert [verdict for verdict in verdicts if verdict.differences] == []
    return work.journal


VARIABLES = """
typedef float Four __attribute__((ext_vector_type(4)));
struct Bytes { char c[8]; };
struct Row { const char *name; int value; };
__attribute__((managed)) int managed = 5;
static __attribute__((managed)) int own_managed = 6;
__device__ int plain = 2;
__device__ Bytes loose;
__device__ float cells[3];
__constant__ short set_by_host[4];
__attribute__((weak)) __device__ int weak = 4;
__attribute__((visibility("default"))) __device__ int preemptible = 4;
__attribute__((section("mine"))) __device__ int placed = 4;
inline __device__ int merged = 4;
static __device__ const Row rows[] = {{"one", 1}, {"t\\0wo", 2}};
__device__ int *const pointers[] = {&plain, &weak};
template <int> __device__ int pick(unsigned i) { const int t[] = {9, 8, 7, 5, 4, 3}; return t[i]; }
"""
READS = (
    "managed + own_managed",
    "(*(Four *)o = 1, plain + weak + preemptible)",
    "(*(Bytes *)(o + 4) = loose, set_by_host[2])",
    "placed + merged + __builtin_object_size(cells, 0)",
    "rows[i].name[i] + *pointers[i] + (pointers[i] == &plain)",
    "pick<1>(i) + pick<2>(o[1])",
)


def test_kernels_keep_clangs_instructions_for_every_kind_of_variable(work):
    assert unit_count(assert_clangs(work, VARIABLES + kernels(READS))) > 1


def test_a_variable_is_aligned_for_the_unit_that_asks_most(cold):
    variables = "".join(f"__device__ char odd{n}; __device__ Bytes loose{n};\n" for n in range(3))
    source = """__global__ void narrow(char *o) {
  *o = odd0 + loose0.c[1] + odd1 + loose1.c[1] + odd2 + loose2.c[1];
}
__global__ void wide(Bytes *o) { o[0] = loose0, o[2] = loose1, o[4] = loose2; }
"""
    cold.write("a.hip", f"{HEAD}struct Bytes {{ char c[8]; }};\n{variables}{source}")
    cold.write("s.toml", '[[kernel]]\nmatch = "wide"\nunroll = 301\n')
    for reused in (0, 2):
        cold.compile("-O3", *BARE, "a.hip", "--gpu-settings=s.toml", f"-DRUN={reused}")
        assert cold.journal.units_reused() == [(reused, 2)]
        symbols = cold.code_objects("out.o")["gfx90a"].symbols
        assert [each.address % 8 for each in symbols if "loose" in each.name] == [0, 0, 0]


CONSTANTS = """
struct Row { const char *name; int value; };
__device__ const char *const words[] = {"plain text", "needle\\0 with a zero"};
static __device__ const Row rows[] = {{"first\\0", 1}, {"second\\0", 2}};
__device__ const Row *const by_number[] = {rows, rows + 1};
inline __device__ const char *const *of_function() {
  static const char *const names[] = {"a\\0b", "c\\0d"};
  return names;
}
__device__ const char *literal() { return "needle\\0 of a function"; }
__device__ const char *first_seen;
__device__ bool is_as_first_seen(const char *p) {
  if (!first_seen) first_seen = p;
  return first_seen == p;
}
"""
# `i` is 1, which the optimiser cannot know.
IDENTITIES = (
    "(words[i - 1] == words[0]) + (words[i] == words[1]) + (by_number[i] == rows + 1)"
    " + (by_number[i]->name == rows[1].name) + (of_function()[i] == of_function()[1])"
    " + is_as_first_seen(literal())"
)


@pytest.mark.parametrize("mode", ["-fno-gpu-rdc", "-fgpu-rdc"])
def test_constants_stay_single(work, mode):
    count = 44
    runs = "".join(f'run("k", k{n});' for n in range(count))
    work.write("a.hip", f"{HEAD}{CONSTANTS}{kernels([IDENTITIES], count)}int main() {{ {runs} }}")
    argv = ("wavecc", "--offload-arch=gfx90a", "-O3", *BARE, mode, "--gpu-simulate", "a.hip")
    *_, (_, units) = work.journal_of(*argv).units_reused()  # a device link comes last
    assert units > 1
    assert work.run("./a.out").stdout == "k 6 0\n" * count
    code = work.payloads("a.out")["gfx90a"]
    assert (code.count(b"needle\0 with"), code.count(b"needle\0 of")) == (1, 1)


@pytest.mark.parametrize(
    ("size", "reads"),
    [(550_000, ["table[i]"]), (4_000_000, ["table[i]", *["i"] * 43])],
    ids=["that all units would repeat", "that outweighs the code"],
)
def test_a_large_table_keeps_the_file_whole(cold, size, reads):
    table = f'static __device__ const char table[] = "\\0{"x" * size}";\n'
    cold.write("a.hip", HEAD + table + kernels(reads))
    cold.compile("-O3", *BARE, "a.hip")
    assert unit_count(cold.journal) == 1
    assert len(cold.payloads()["gfx90a"]) < size + 300_000


def test_a_callee_takes_values_for_pointers_if_the_whole_file_allows_it(work):
    callees = """
static __device__ __noinline__ void step(unsigned &to, const unsigned &from) { to = 7, to += from; }
static __device__ unsigned stepped(unsigned x) { unsigned y; step(y, x); return y; }
"""
    direct = "({ unsigned y, x = i; step(y, x); y; })"
    assert unit_count(assert_clangs(work, callees + kernels([direct, "stepped(i)"]))) > 1


CALLEES = """
__device__ __noinline__ int near(int x) { __shared__ int a[64]; a[x] = x; return a[x + 1]; }
__device__ __noinline__ int far(int x) { __shared__ int b[32]; b[x] = x; return b[x + 1]; }
__device__ __noinline__ int hungry(volatile unsigned *p) {
  unsigned held[140];
#pragma unroll
  for (int n = 0; n < 140; ++n) held[n] = p[n];
#pragma unroll
  for (int n = 0; n < 140; ++n) p[n] = held[139 - n];
  return 0;
}
"""


def test_the_lds_of_functions_is_laid_out_for_the_whole_file(work):
    journal = assert_clangs(work, CALLEES + kernels(["near(i)", "far(i)", "near(i) + far(i)"]))
    assert not was_divided_again(journal)


def test_so_it_is_if_the_first_division_does_not_foresee_that(work):
    journal = assert_clangs(work, CALLEES + kernels([*["i"] * 9, "near(i)", "far(i)"]))
    assert was_divided_again(journal)


def test_a_call_through_a_pointer_counts_the_functions_of_the_whole_file(work):
    table = "__device__ int next(int x) { return x + 1; }\n__device__ int (*step)(int) = next;\n"
    indirect = "__global__ void indirect(int *o) { *o = step(*o); }\n"
    journal = assert_clangs(
        work, CALLEES + table + indirect + kernels([*["i"] * 1, "hungry(o)", *["i"] * 43])
    )
    assert was_divided_again(journal), "the callee must start in another unit than the pointer"


@pytest.mark.parametrize("first", ["hungry(o)", "(i & 0) && hungry(o)"])
def test_a_callee_is_fitted_to_the_bounds_of_the_whole_file(work, first):
    text = kernels(
        [first, *["hungry(o)"] * 43], attribute=lambda n: BOUND.format(64 if n else 1024)
    )
    journal = assert_clangs(work, CALLEES + text)
    assert unit_count(journal) > 1
    assert not was_divided_again(journal)


PICK = """__shared__ unsigned cells[4];
static __device__ __noinline__ unsigned pick(unsigned *p, int n) { return p[n] + (n ? *p : 3); }
static __device__ __noinline__ unsigned stir(volatile unsigned *p) { return *p + 1; }
static __device__ unsigned pass(unsigned *p, int n) { return pick(p, n); }
"""


@pytest.mark.parametrize(
    ("first", "others"),
    [
        ("pass(o, 1) + (i * 0 ? pass(o, 2) : 0)", "pass(o, 1)"),
        ("pass(o, 2)", "pass(o, 1)"),
        ("stir(o)", "(stir(o), i)"),
        ("pass(cells, i)", "pass(cells + i, 1)"),
        ("pass(cells, i)", "pass(o, i)"),
        ("pass(*(unsigned **)o, i)", "pass(o, i)"),
    ],
)
def test_a_callee_is_fitted_to_what_the_remaining_calls_pass(work, first, others):
    assert unit_count(assert_clangs(work, PICK + kernels([first, *[others] * 43]))) > 1


RESULTS = """__device__ int total;
struct Pair { int first, second; };
#define DEPTH __builtin_amdgcn_workitem_id_z()
static __device__ __noinline__ int none() { return ++total, DEPTH; }
static __device__ __noinline__ int one(int n) { return total += n, DEPTH; }
static __device__ __noinline__ Pair pair(int n) { return {total += n, (int)DEPTH}; }
static __device__ bool is_zero(int n) { return one(n) == 0; }
static __device__ int checked(int n, bool must) { return one(n) && must; }
"""


@pytest.mark.parametrize(
    ("call", "ties"),
    [
        ("({ [[maybe_unused]] int status = none(); i; })", True),
        ("(is_zero(i), i)", True),
        ("pair(i).first", True),
        ("checked(i, false)", False),
        ("checked(i, true)", False),
    ],
)
def test_a_result_whose_only_uses_are_optimised_away_is_dropped(work, call, ties):
    journal = assert_clangs(work, RESULTS + kernels([call]))
    assert was_divided_again(journal) == ties


@pytest.mark.parametrize("level", ["-O3", "-O0"])
@pytest.mark.parametrize("call", ["__ockl_wfred_or_u32(i)", "*__ockl_dm_alloc(i)"])
def test_the_device_libraries_functions_that_have_no_name(work, level, call):
    """Those of the heap come with variables that have none either."""
    library = 'extern "C" __device__ unsigned __ockl_wfred_or_u32(unsigned);\n'
    library += (
        'extern "C" __device__ char __attribute__((address_space(1))) *__ockl_dm_alloc(long);\n'
    )
    work.write("a.hip", HEAD + library + kernels([call, *["i"] * 43]))
    argv = (level, *(flag for flag in BARE if flag != "-nogpulib"), "a.hip")
    work.json("compare", "--", "--offload-arch=gfx90a", *argv)
    assert work.compile(*argv) == ""
    assert not work.journal.where("plain clang")
    assert unit_count(work.journal) > 1


def test_a_call_of_another_type_than_its_callees(work):
    """LLVM may then generate the caller first, and so know nothing of the callee's registers."""
    as_in_hip = 'extern "C" __device__ unsigned long __ockl_dm_alloc(unsigned long);\n'
    work.write("a.hip", HEAD + as_in_hip + kernels(["__ockl_dm_alloc(i)", *["i"] * 43]))
    flags = (flag for flag in BARE if flag != "-nogpulib")
    work.json("compare", "--", "--offload-arch=gfx90a", "-O0", *flags, "a.hip")


def test_an_edit_that_the_optimiser_undoes_generates_no_code(cold):
    """The types' names, which count those of the whole file, must not get in the way."""
    text = """template <class T> struct Box { T a[3]; };
    __global__ void early(int *o) { %s }
    __global__ void late(Box<int> b, int *o) { *o = b.a[*o] %s; }
    """
    for edit in (("", ""), ("Box<char> c{}; (void)c;", "+ 0")):
        cold.write("a.hip", HEAD + text % edit + kernels(["i"]))
        cold.compile("-O3", *BARE, "a.hip")
    assert cold.journal.where("optimiser").column("ran") != [0]
    assert cold.journal.where("code generator").column("ran") == [0]


DEAR = """static __device__ int dear(volatile unsigned *p, int all) {
#pragma unroll
  for (int n = 0; n < 200; ++n) if (all) p[n] = p[n + 1] * p[n + 2] + n;
  return 1;
}
"""


def test_the_last_call_of_the_whole_file_is_inlined(work):
    assert_clangs(work, DEAR + kernels([*["dear(o, 0)"] * 43, "dear(o, i)"]))


@pytest.mark.parametrize(
    "other", ["", "__global__ void let_out(const unsigned **p) { *p = table; }"]
)
def test_a_table_is_known_not_to_alias_just_where_the_whole_file_shows_it(work, other):
    """Which two stores become one depends on that."""
    stir = "x = x * 5 + 1; " * 144
    body = f"unsigned x = n + %d; {stir} o[0] = x; o[1] = table[n]; o[2] = 63; o[3] = n;"
    text = "".join(
        f"__global__ void k{n}(unsigned *o, unsigned n) {{ {body % n} }}\n" for n in range(12)
    )
    work.write(
        "a.hip", f"{HEAD}static __device__ const unsigned table[] = {{2, 37, 5, 7}};\n{text}{other}"
    )
    work.json("compare", "--", "-O3", "--offload-arch=gfx942", *BARE, "a.hip")
    work.compile("-O3", *BARE, "a.hip", targets="gfx942")
    assert unit_count(work.journal) > 1


def with_assembly(text):
    return f'__device__ inline int f() {{ int r; asm volatile("{text}" : "=s"(r)); return r; }}\n'


COUNTER = with_assembly(r".ifndef n\n.set n, 100\n.endif\n.set n, n + 1\ns_mov_b32 %0, n")
NAMING = 'static __device__ __attribute__((used)) int table asm("table") = 7;\n' + with_assembly(
    "s_mov_b32 %0, table@rel32@lo"
)
SHARED_RDC = ("-fgpu-rdc", "-fPIC", "-shared")
ROWS = ("row_c", "row_a", "row_d", "row_b")
SECTION = "".join(f'__attribute__((section("rows"))) __device__ int {x} = 1;\n' for x in ROWS)


def test_assembly_that_counts_its_sites_counts_through_the_whole_file(work):
    assert_clangs(work, COUNTER + kernels(["f()"]))


def test_assembly_of_plain_instructions_is_split(work):
    plain = with_assembly(r"ds_write_b32 v0, v0 offset:4 ; a.b = c:\n\ts_mov_b32 %0, 1.0")
    assert unit_count(assert_clangs(work, plain + kernels(["f()"]))) > 1


def test_assembly_may_name_a_local_variable_at_a_device_link(work):
    work.write("a.hip", HEAD + NAMING + kernels(["f()", "i"]))
    work.run("wavecc", "--offload-arch=gfx90a", "-O3", *BARE, *SHARED_RDC, "a.hip", "-o", "out")
    assert len(work.code_objects("out")["gfx90a"].kernels) == 44


@pytest.mark.parametrize("flags", [("-c",), SHARED_RDC])
def test_the_variables_of_a_section_keep_their_order(work, flags):
    work.write("a.hip", HEAD + SECTION + kernels([*reversed(ROWS)]))
    work.run("wavecc", "--offload-arch=gfx90a", "-O3", *BARE, *flags, "a.hip", "-o", "out")
    symbols = sorted(work.code_objects("out")["gfx90a"].symbols, key=lambda each: each.address)
    assert tuple(each.name for each in symbols if each.name in ROWS) == ROWS


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (COUNTER, "directives"),
        (with_assembly("n = 1"), "directives"),
        (with_assembly(r"s_nop 0\n /* ; */ again : s_nop 0"), "labels"),
        (with_assembly("s_mov_b32 %0, %="), "counters"),
        (NAMING, "names table"),
        (NAMING.replace("@rel32@lo", ""), "names table"),
        (SECTION + with_assembly(""), "section 'rows'"),
        (
            '#pragma clang section data="rows"\n__device__ int a = 1;\n' + with_assembly(""),
            "pragma",
        ),
    ],
)
def test_settings_that_need_an_unsafe_split_are_refused(work, text, reason):
    work.write("a.hip", HEAD + text + kernels(["f()"], count=2))
    work.write("s.toml", '[[kernel]]\nmatch = "k1"\nunroll = 301\n')
    argv = ("wavecc", "--offload-arch=gfx90a", "-O3", *BARE, "--gpu-settings=s.toml", "-c", "a.hip")
    said = work.run(*argv, status=1).stderr
    assert "cannot be compiled apart" in said
    assert reason in said


def test_two_equal_strings_are_no_difference(work):
    strings = 'static __device__ const char a[] = "hello", b[] = "hello";\n'
    assert unit_count(assert_clangs(work, strings + kernels(["a[i] + b[o[1]]", "i"]))) > 1


def assert_clangs_in_two_units(work, text):
    work.write("a.hip", f"{HEAD}__global__ void apart() {{}}\n{text}")
    work.write("s.toml", '[[kernel]]\nmatch = "apart"\nunroll = 301\n')
    argv = ("compare", "--", "-O3", "--offload-arch=gfx90a", *BARE, "a.hip")
    (result,) = work.json(*argv, "--gpu-settings=s.toml")["files"]
    assert result["plain_clang"] == {}


NESTED = """
static __device__ inline ATTRIBUTE void add(int *p) { ++*p; }
static __device__ inline ATTRIBUTE void thrice(int *__restrict__ p, int *__restrict__ q) {
  add(p), add(q), add(p);
}
__global__ void first(int *p) { add(p); }
__global__ ATTRIBUTE void also(int *p, int i) { thrice(p, p + i); }
"""


@pytest.mark.parametrize("attribute", ["always_inline", "flatten"])
def test_functions_are_inlined_in_the_order_of_the_whole_file(work, attribute):
    """The pointers are known not to alias only if `add` is inlined ahead of `thrice`."""
    assert_clangs_in_two_units(work, NESTED.replace("ATTRIBUTE", f"__attribute__(({attribute}))"))


def test_which_call_is_the_last_follows_from_the_order_of_the_kernels(work):
    users = """__global__ void b(unsigned *o) { *o = dear(o, *o); }
__global__ void a(unsigned *o) { *o = dear(o, 0); }
"""
    assert_clangs_in_two_units(work, DEAR + users)

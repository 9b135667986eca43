"""A large file is split into units, and an edit costs only its own."""

import re
from collections import Counter

import comgr
import pytest
from harness import BARE, hooked, llvm_tool

pytestmark = pytest.mark.promise

COUNT = 260
SHARED = """#include "bare.h"
static __device__ int mailbox;
static __device__ const int table[] = {3, 1, 4, 1, 5};
__device__ int for_host = 2;
inline __device__ int &count() { static int calls; return calls; }
__device__ __noinline__ int stays(int x) { return x * x; }
__shared__ int common[2];
struct Pair { int a; float b; };
__global__ void writer(unsigned *x) { mailbox = 20, count() = 300; }
__global__ void reader(unsigned *x) {
  __shared__ int own[2];
  *x = mailbox + count() + for_host + 0 * touch(own, 2, 0) * touch(common, 2, 0);
}
"""


def kernel(number, extra=""):
    body = f"*x += table[*x % 5] * stays(*x) + {number} + (common[*x % 2] = 1); {extra}"
    return (
        f"__global__ void k{number}(unsigned *x) {{ for (int i = 0; i < 2; ++i) {{ {body} }} }}\n"
    )


def write(work, **edits):
    kernels = "".join(kernel(n, edits.get(f"k{n}", "")) for n in range(COUNT))
    main = 'int main() { run("w", writer), run("r", reader); }'
    work.write("a.hip", f"{SHARED}{edits.get('ahead', '')}{kernels}{main}")


def reuse(work):
    """Compiles the file. Returns how many units were reused, and of how many."""
    work.compile(*BARE, "a.hip")
    (counts,) = work.journal.units_reused()
    return counts


def test_an_edit_compiles_one_unit_and_gives_the_bytes_of_a_cold_build(cold):
    write(cold)
    reused, units = reuse(cold)
    assert reused == 0 and units > 3
    assert comgr.kernel_count(cold.payloads()["gfx90a"]) == COUNT + 2
    # A new string, type, loop and piece of assembly renumber all that comes after them.
    new = 'for (Pair *p = (Pair *)x; p->a; ++p) p->b = "new"[p->a]; asm volatile("s_nop 1");'
    write(cold, k0=new, k9='asm volatile("s_nop 2");')
    assert reuse(cold)[0] >= units - 2
    write(cold, k0=f'{new} *x += "newer"[*x];', k9='asm volatile("s_nop 2");', ahead="// moved\n")
    assert reuse(cold) == (units - 1, units)
    warm = (cold / "out.o").read_bytes()
    for jobs in (1, 5):
        cold.compile(*BARE, "a.hip", WAVECC_CACHE="off", WAVECC_JOBS=jobs)
        assert (cold / "out.o").read_bytes() == warm


def test_the_order_of_the_kernels_moves_no_border(cold):
    write(cold)
    units = reuse(cold)[1]
    text = (cold / "a.hip").read_text()
    cold.write("a.hip", text.replace(kernel(0), "").replace("int main", kernel(0) + "int main"))
    assert reuse(cold) == (units - 1, units)


def test_kernels_keep_clangs_instructions_and_share_their_variables(work):
    def code():
        every = work.instructions().items()
        # The distance to a callee or a table is the linker's business.
        return {k: [re.sub(r"^(s_addc?_u32 .*), \S+$", r"\1", x) for x in v] for k, v in every}

    write(work)
    work.compile(*BARE, "a.hip", WAVECC_PASSTHROUGH=1)
    clangs = code()
    work.compile(*BARE, "a.hip", "--gpu-simulate")
    ours = code()
    assert [name for name in clangs if ours[name] != clangs[name]] == ["stays"]  # it has copies
    work.run("wavecc", "--gpu-simulate", "out.o")
    assert work.run("./a.out").stdout == "w 1 0\nr 322 0\n"


def test_debug_information_is_sound_whole_and_split(work):
    write(work)
    work.write("s.toml", 'format = 1\n[[kernel]]\nmatch = "k1*"\ninline = 9\n')
    for flags in ((), ("--gpu-settings=s.toml",)):
        work.compile(*BARE, "a.hip", "-g", *flags)
        (work / "code.hsaco").write_bytes(work.payloads()["gfx90a"])
        assert "No errors" in work.run(llvm_tool("llvm-dwarfdump"), "--verify", "code.hsaco").stdout


TABLES = """#include "bare.h"
static __device__ const int only_read[] = {3, 1, 4}, stored[] = {2, 7, 1};
static __device__ const int chosen[] = {1, 6, 1}, other[] = {5, 7, 7};
__device__ int for_host[3];
#define READER(table) __attribute__((always_inline)) static __device__ int \\
  from_##table(int i) { const auto *p = table + i; return *p; }
#define text "literal"
READER(only_read) READER(stored) READER(chosen) READER(for_host) READER(text)
__global__ void odd(const void **out, int *x) {
  out[0] = stored, out[1] = text, *x = (*x ? chosen : other)[x[1]];
}
"""
# By its name, this kernel gets another unit than `odd`.
VOLATILE_READ = "__global__ void peek(int *x) {{ *x = *(const volatile int *){}; }}\n"
KEEPING_IR = """
import tempfile
from wavecc.backend import pipeline
generate = pipeline._generate
def keep(job, work, *rest):
    with tempfile.NamedTemporaryFile("w", suffix=".unit", dir=".", delete=False) as file:
        file.write(work.module.text())
    return generate(job, work, *rest)
pipeline._generate = keep
"""


def addresses_in_records(paths):
    records = "".join(re.findall(r"#dbg_value.*", "".join(path.read_text() for path in paths)))
    return Counter(re.findall(r"@\w+", re.sub(r"@\.(str|literal)\b", "@literal", records)))


def units_of_tables(work, debug_flag, read_as_volatile):
    """Returns the files of the units' optimised IR, and leaves clang's in `whole.ll`."""
    tables = ("only_read", "stored", "chosen", "for_host", "text")
    reads = " + ".join(f"from_{table}(x[{at}])" for at, table in enumerate(tables))
    kernels = [f"__global__ void k{n}(int *x) {{ x[{n}] = {reads}; }}\n" for n in range(COUNT)]
    kernels += map(VOLATILE_READ.format, read_as_volatile)
    work.write("a.hip", TABLES + "".join(kernels))
    flags = (*BARE, "-O2", debug_flag, "--offload-arch=gfx1100", "--offload-device-only", "a.hip")
    work.run("wavecc", *flags, "-S", "-emit-llvm", "-o", "whole.ll", WAVECC_PASSTHROUGH=1)
    work.run(*hooked("wavecc", KEEPING_IR), *flags, "-c")
    return list(work.folder.glob("*.unit"))


@pytest.mark.parametrize("read_as_volatile", [(), ("only_read",), ("chosen",)], ids=str)
def test_debug_records_keep_the_addresses_that_they_keep_in_the_whole_file(cold, read_as_volatile):
    """In ggml, a record that kept a table's address moved rows of the line table."""
    units = units_of_tables(cold, "-g", read_as_volatile)
    assert (len(units) == 1) == ("only_read" in read_as_volatile)
    kept = [f"@_ZL{len(table)}{table}" for table in ("stored", *read_as_volatile)]
    expected = dict.fromkeys([*kept, "@for_host", "@literal"], COUNT)
    assert addresses_in_records(units) == addresses_in_records([cold / "whole.ll"]) == expected


def test_a_volatile_read_joins_no_units_that_have_only_line_tables(cold):
    assert len(units_of_tables(cold, "-gline-tables-only", ["only_read"])) > 2


def test_a_callee_is_not_fitted_to_the_literal_that_one_unit_passes(work):
    steps = "".join(f"x[{n}] += x[*x] * {n};" for n in range(40))
    text = """#include "bare.h"
static __device__ __noinline__ void fail(int *x, const char *name) {
  for (; name && *name; name++) *x += *name;
}
"""
    for name in ("one", "other"):
        text += (
            f'template <int N> __global__ void {name}(int *x) {{ {steps} fail(x, "{name}"); }}\n'
        )
        text += "".join(f"template __global__ void {name}<{n}>(int *);\n" for n in range(10))
    work.compile(*BARE, work.write("a.hip", text))
    assert work.journal.units_reused()[0][1] > 1
    work.run("wavetool", "compare", "--", *BARE, "--offload-arch=gfx90a", "a.hip")


@pytest.mark.parametrize(("helpers", "units"), [(1, 1), (4, 2)])
def test_heavy_kernels_stay_together_if_they_share_much(cold, helpers, units):
    def steps(count):
        return "".join(f"x[{n % 9}] = {n};" for n in range(count))

    helper = f"template <int N> __device__ inline void helper(int *x) {{ {steps(700)} }}\n"
    own = steps(1400 if helpers == 1 else 875)
    kernels = (
        f"__global__ void k{n}(int *x) {{ {own} helper<{n % helpers}>(x); }}\n" for n in range(4)
    )
    cold.write("a.hip", f'#include "bare.h"\n{helper}{"".join(kernels)}')
    assert reuse(cold) == (0, units)

"""A unit's key is all of its work, so no setting can be served another's code."""

import json
import sys

import pytest
from harness import BARE

from wavecc.settings import knobs

pytestmark = pytest.mark.promise

FUNCTIONS = """#include "bare.h"
static __device__ float sum(float *p, int n) {
  __shared__ float tile[64];
  float own[8], s = 0;
  for (int i = 0; i < 8; ++i) own[i] = p[i];
  for (int i = 0; i < n; ++i) s += own[i & 7] / tile[i], tile[i + 1] = s;
  return s;
}
__device__ float twice(float *p, int n) { return sum(p, n) + sum(p + 7, n + 1); }
"""
USERS = {
    "a kernel": "__global__ void kernel(float *p, int n) { *p = twice(p, n); }\n",
    "no kernel": "__device__ float (*table[])(float *, int) = {twice};\n",
}


def unusual_value(knob):
    if knob.name == knobs.BOUND:
        return 64
    return knob.numbers[0] if knob.numbers else knob.words[-1]


def option(work, knob):
    value = unusual_value(knob)
    if knob.flags:
        return f"{knob.flags.split()[0]}={value}"
    if knob.is_threshold:
        return f"--gpu-threshold={knob.name}={value}"
    work.write("s.toml", f'[[kernel]]\nmatch = "*"\n{knob.name} = {value!r}\n')
    return "--gpu-settings=s.toml"


@pytest.mark.parametrize("user", USERS)
def test_a_build_after_a_differently_tuned_one_equals_one_with_no_cache(cold, user):
    def build(*options, **variables):
        cold.compile("-O3", *BARE, "-w", "-cuid=same", "a.hip", *options, **variables)
        return (cold / "out.o").read_bytes()

    cold.write("a.hip", FUNCTIONS + USERS[user])
    made = set()
    for knob in knobs.KNOBS:
        tuned = build(option(cold, knob))
        assert tuned == build(option(cold, knob), WAVECC_CACHE="off"), knob.name
        made.add(tuned)
    untuned = build()
    assert untuned == build(WAVECC_CACHE="off") == build(WAVECC_PASSTHROUGH=1)
    assert made - {untuned}, "the settings must change the code"


INLINED = """#include "bare.h"
#define INLINE static __device__ inline __attribute__((always_inline))
INLINE void add(int *p) { ++*p; }
INLINE void thrice(int *__restrict__ p, int *__restrict__ q) { add(p), add(q), add(p); }
"""
KERNEL = "__global__ void kernel(int *p, int i) { thrice(p, p + i); }\n"


@pytest.mark.parametrize(
    ("kind", "options"), [("__global__", ["--gpu-settings=s.toml"]), ("__device__", [])]
)
def test_the_order_of_inlining_is_in_the_key_of_a_unit_and_of_a_whole_file(cold, kind, options):
    """Functions come in the order of their first calls, so moving `other` changes the kernel."""
    cold.write("s.toml", '[[kernel]]\nmatch = "other"\nunroll = 301\n')
    other, made = f"{kind} void other(int *p) {{ add(p); }}\n", []
    for text in (KERNEL + other, other + KERNEL):
        cold.write("a.hip", INLINED + text)
        cold.compile("-O3", *BARE, "a.hip", *options)
        made.append(cold.instructions()["kernel"])
        cold.compile("-O3", *BARE, "a.hip", WAVECC_PASSTHROUGH=1)
        assert made[-1] == cold.instructions()["kernel"]
    assert made[0] != made[1], "the order must change the code"


CALLS = """
define void @early() { call void @f(i8 0) call void @f(i8 1) call void @f(i8 2) ret void }
define void @f(i8 %n) { ret void }
define void @late() { call void @f(i8 3) call void @f(i8 4) ret void }
define void @elsewhere() { call void @f(i8 5) ret void }
"""
ROUND_TRIP = """import json, sys
from wavecc.backend import worker
from wavecc.llvm import ir, listing
from wavecc.llvm.library import api

def calls(module):
    every = [(x.function.name, api.ConstIntGetZExtValue(x.operand(0)))
             for x in module.function("f").users()]
    return [[n for caller, n in every if caller == name] for name in roots]

def compare(module):
    whole = listing.Listing(module)
    return whole.key(roots), calls(module), calls(ir.Context().parse(whole.extract(roots)))

roots = ["early", "late"]
print(json.dumps(worker.on_module(sys.argv[1], "a.ll", compare, (listing.OPTION,))))
"""


def test_a_unit_and_its_key_have_the_order_of_the_calls_within_each_function(work):
    libllvm, keys = work.json("doctor")["libllvm"], []
    for shuffle in ("1, 0, 2, 3, 4, 5", "0, 2, 1, 3, 4, 5", "0, 1, 2, 4, 5, 3", "5, 3, 4, 1, 2, 0"):
        work.write("a.ll", f"{CALLS}uselistorder ptr @f, {{ {shuffle} }}\n")
        key, whole, unit = json.loads(work.run(sys.executable, "-c", ROUND_TRIP, libllvm).stdout)
        assert unit == whole
        keys.append(key)
    # The last two differ only in the order of the callers.
    assert len(set(keys[:3])) == 3 and keys[2] == keys[3]

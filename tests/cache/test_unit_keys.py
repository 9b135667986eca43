"""A unit's key is all of its work, so no setting can be served another's code."""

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

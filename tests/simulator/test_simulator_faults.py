"""What a GPU would hide, planted in kernels and in LDS lowering."""

import re
import sys

import pytest
from harness import ROOT

FAULTY = ROOT / "tests/inputs/programs/faults.hip"
FLAGS = ("--gpu-simulate", "--offload-arch=gfx90a", FAULTY)
REPORTS = {
    "pastTheEnd": "outside any device allocation: it covers bytes 32 to 35 of an allocation of 32",
    "beforeTheStart": "it covers bytes -4 to -1",
    "freed": "the memory was freed",
    "hostPointer": "the pointer is the host's",
    "pastVariable": "offset 32 of 'table', which has 32 bytes",
    "pastDynamicLds": "outside the kernel's LDS allocation of 16 bytes (0 static, 16 dynamic)",
    "pastLds": "a read of 4 bytes at LDS offset 80 is outside",
    "intoNeighbour": "which has 32 bytes, makes it overlap other LDS",
    "atomicIntoNeighbour": "makes it overlap other LDS",
    "pastSymbol": "it covers bytes 32 to 35 of an allocation of 32",
    "lockInOneWave": "deadlock",
    "pastArray": "outside a private array of 200 bytes",
    "neverSet": "deadlock",
    "asserts": "assertion `!STRAY' failed",
    "endless": "the stack overflows",
    "wrongType": "a pointer of another type",
}


def test_each_fault_is_reported_with_its_place(work):
    work.run("wavecc", "-g", *FLAGS)
    assert work.run("./a.out", "none", WAVECC_SIMULATE_PATIENCE=0.05).stdout == "ok\n"
    lines = FAULTY.read_text().splitlines()
    for kernel, report in REPORTS.items():
        said = work.run("./a.out", kernel, WAVECC_SIMULATE_PATIENCE=0.05, status=1).stderr
        assert report in said
        assert f"in kernel {kernel} on gfx90a\n  block (1, 0, 0), thread (5, 0, 0)\n" in said
        named = "".join(lines[int(each) - 1] for each in re.findall(r"faults.hip:(\d+), in", said))
        assert "STRAY" in named or kernel == "endless"


@pytest.mark.parametrize(
    ("sabotage", "report"),
    [
        (
            "named('second').replace_uses(named('first')); lower(unit, *how)",
            r"variables '\S+ int\)::\w+' \(at offset 0\) and '.*' \(at offset 0\) overlap",
        ),
        (
            "lower(unit, *how); named('intoNeighbour').set_attribute('amdgpu-lds-size', '60')",
            r"lies at bytes 32 to 63, outside the kernel's LDS allocation of 60 static bytes",
        ),
    ],
    ids=["overlap", "short"],
)
def test_wrong_lowering_is_caught_although_the_result_is_right(work, sabotage, report):
    script = f"""import os, sys
from wavecc.request import WAVECC
from wavecc.driver import main
from wavecc.simulate import translation

def wrongly(unit, *how, lower=translation.lower_lds):
    def named(part):
        return next(x for x in (*unit.kernels(), *unit.variables()) if part in x.name)
    {sabotage}

translation.lower_lds = wrongly
sys.exit(main.main(WAVECC, sys.argv[1:], os.environ))"""
    work.run(sys.executable, "-c", script, *FLAGS, WAVECC_CACHE="read-only")
    said = work.run("./a.out", "none", status=1).stderr
    assert re.search(report, said), said
    assert "in kernel intoNeighbour" in said

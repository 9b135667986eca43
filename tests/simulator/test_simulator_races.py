"""Races in LDS and uses of unwritten LDS, planted in kernels."""

import re

import pytest
from harness import ROOT, long

RACY = ROOT / "tests/inputs/programs/races.hip"
RACE = "a race at LDS offset"
REPORTS = {
    "readAfterWrite": RACE,
    "writeAfterRead": RACE,
    "twoWrites": RACE,
    "atomicAndPlain": RACE,
    "assumes64Lanes": RACE,
    "stored": "never written is stored to memory",
    "added": "never written is stored to memory",
    "widened": "never written is stored to memory",
    "decides": "never written decides a branch",
    "indexes": "never written makes an address",
}


def marks_in(report):
    """Returns the comments on the source lines that a report names."""
    lines = RACY.read_text().splitlines()
    named = (lines[int(number) - 1] for number in re.findall(r"races.hip:(\d+)", report))
    return {line.split("// ")[1] for line in named if "// " in line}


@pytest.mark.parametrize("level", ["-O3", long("-O1")])
def test_each_is_reported_with_both_lines(work, level):
    work.run("wavecc", "--gpu-simulate", "--offload-arch=gfx90a,gfx1100", level, "-g", RACY)
    for target in ("gfx90a", "gfx1100"):
        checking = {"WAVECC_SIMULATE_TARGET": target, "WAVECC_SIMULATE_RACES": 1}
        assert work.run("./a.out", "none", **checking).stdout == "ok\n"
        for kernel, report in REPORTS.items():
            if (kernel, target) == ("assumes64Lanes", "gfx90a"):
                assert work.run("./a.out", kernel, **checking).stdout == "ok\n"
                continue
            said = work.run("./a.out", kernel, status=1, **checking).stderr
            assert report in said
            assert f"in kernel {kernel} on {target}" in said
            assert marks_in(said) in ({"EARLIER", "LATER"}, {"EITHER"}), said
    assert work.run("./a.out", "twoWrites").stdout == "ok\n"
    said = work.run("./a.out", "none", WAVECC_SIMULATE_RACES="some", status=1).stderr
    assert "WAVECC_SIMULATE_RACES must be 1 or 0, not 'some'" in said

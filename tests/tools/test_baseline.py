"""`wavetool report` as a gate."""

import itertools
import json
import random
from collections import Counter

import pytest
import samples
from harness import CASES, ROOT, RUNTIME

from wavecc.errors import WaveccError
from wavecc.report import baseline, changes
from wavecc.report.baseline import Figures, Record
from wavecc.report.resources import LaunchShape
from wavecc.tool import output, values

pytestmark = pytest.mark.light

SPILLING = CASES / "bounds_spill.hip"
FORMAT_1 = ROOT / "tests/inputs/data/baseline-1.json"
FINE = Figures(0, 0, 100, False, 8, 20, 20, 0)


def verdicts(before, after, tolerance=None):
    sides = (Counter(Record("k", "gfx90a", each) for each in side) for side in (before, after))
    allowed = values.tolerances(tolerance) if tolerance else {}
    return [each.verdict for each in changes.between(*sides, allowed)]


def test_the_gate_fails_on_new_spills_whoever_compiled(work):
    def report(*flags, status):
        return work.run("wavetool", "report", "out.o", *flags, status=status)

    work.compile(SPILLING, "--gpu-max-threads-per-block=256")
    report("--write-baseline", "b.json", status=0)
    stored = (work / "b.json").read_bytes()
    assert report("--baseline=b.json", status=0).stdout == "0 of 1 kernels regressed.\n"

    work.compile(SPILLING, WAVECC_PASSTHROUGH=1)
    spills = work.kernels("vgpr_spills")["filter"]
    done = report("--baseline=b.json", "--write-baseline=b.json", status=1)
    assert f"regressed  gfx90a  VGPR spills 0 -> {spills}, scratch 0 -> " in done.stdout
    assert "b.json is not written" in done.stderr and (work / "b.json").read_bytes() == stored
    text = report("--baseline=b.json", "--markdown", status=1).stdout
    assert "| **regressed** | `gfx90a` | VGPR spills 0 -> " in text
    found = work.json("report", "out.o", f"--baseline={FORMAT_1}", status=1)
    assert found["regressed"] and len(found["kernels"]) == 1
    assert [(x["verdict"], x["regressed"]) for x in found["changes"]] == [
        ("regressed", ["vgpr_spills", "scratch"]),
        ("vanished", []),
    ]
    report(
        "--baseline=b.json", f"--tolerance=spills={spills}", "--tolerance=scratch=9999", status=0
    )


def test_the_file_is_sorted_and_new_or_vanished_kernels_pass(work):
    def build(*names):
        kernels = "".join(f"__global__ void {each}(int *x) {{ *x = 1; }}\n" for each in names)
        work.compile(work.write("a.hip", RUNTIME + kernels), targets="gfx90a,gfx1100")

    build("b", "a")
    work.run("wavetool", "report", "out.o", "--write-baseline=b.json", "--block-size=64")
    head, *lines, end = (work / "b.json").read_text().splitlines()
    assert (head, end) == ('{"format": 1, "block_size": 64, "dynamic_lds": 0, "kernels": [', "]}")
    assert [[*json.loads(each.rstrip(",")).values()][:2] for each in lines] == [
        [name, target] for name in ("a(int*)", "b(int*)") for target in ("gfx1100", "gfx90a")
    ]
    build("c", "b")
    gate = ("wavetool", "report", "out.o", "--baseline=b.json")
    assert work.run(*gate).stdout.endswith("0 of 4 kernels regressed; 2 new, 2 vanished.\n")
    assert "1 new, 1 vanished" in work.run(*gate, "--target=gfx90a").stdout
    assert "nothing was compared" in work.run(*gate, "--kernel=c").stderr
    work.run(*gate, "--kernel=c", "--write-baseline=more.json")
    assert len(json.loads((work / "more.json").read_text())["kernels"]) == 6
    for flag, cause in {
        "--block-size=128": "written for another --block-size",
        "--top=1": "would hide regressions",
        "--kernel=mistyped": "matches no kernel here or in b.json",
        "--tolerance=scrach=1": "did you mean 'scratch'",
        "--write-baseline=out.o": "out.o is a binary",
        "--html=out.o": "out.o is a binary",
    }.items():
        assert cause in work.run(*gate, flag, status=2).stderr
    assert "'typo' matches no" in work.run(*gate, "--kernel=b", "--kernel=typo", status=2).stderr
    before = (work / "b.json").read_text()
    work.run(*gate[:3], "--write-baseline=b.json", "--kernel=typo", status=2)
    assert (work / "b.json").read_text() == before
    work.write("b.json", head + end)
    assert "nothing was compared" in work.run(*gate).stderr


@pytest.mark.parametrize(
    ("change", "tolerance", "verdict"),
    [
        ({"vgpr_spills": 1}, None, "regressed"),
        ({"sgpr_spills": 1}, "vgpr-spills=5", "regressed"),
        ({"sgpr_spills": 5}, "Spills = 5", "changed"),
        ({"scratch": 110}, "scratch=10%", "changed"),
        ({"scratch": 111}, "scratch=10%", "regressed"),
        ({"vgpr_spills": 1}, "spills=500%", "regressed"),
        ({"occupancy": 7, "scratch": 0}, None, "regressed"),
        ({"occupancy": 7}, "scratch=0,occupancy=1", "changed"),
        ({"occupancy": None, "lds": 9}, None, "changed"),
        ({"dynamic_stack": True}, "scratch=999", "regressed"),
        ({"vgprs": 60, "lds": 9}, None, "changed"),
        ({"scratch": 96, "vgprs": 60}, None, "improved"),
    ],
)
def test_what_counts_as_a_regression(change, tolerance, verdict):
    assert verdicts([FINE], [FINE._replace(**change)], tolerance) == [verdict]


def test_kernels_of_one_name_in_several_files():
    bad, worse = FINE._replace(vgpr_spills=5), FINE._replace(vgpr_spills=9)
    assert verdicts([FINE, worse], [worse, bad]) == ["regressed"]
    assert verdicts([FINE, FINE], [FINE, bad]) == ["regressed"]
    assert verdicts([FINE, worse], [worse, bad, FINE]) == ["new"]
    assert verdicts([FINE, worse], [bad]) == ["improved", "vanished"]
    slow = FINE._replace(occupancy=2)
    assert verdicts([worse, slow], [FINE, slow._replace(vgprs=1)]) == ["improved", "changed"]
    assert verdicts([FINE, bad], [bad, worse], "spills=5") == ["changed", "changed"]
    assert verdicts([FINE], [FINE, FINE]) == verdicts([FINE, FINE], [FINE]) == []


@pytest.mark.parametrize("healthy", [0, 1])
def test_a_further_copy_regresses_if_it_is_worse_than_every_old_one(healthy):
    old = Record("k", "gfx90a", FINE)
    now = Counter({old._replace(figures=FINE._replace(vgpr_spills=5)): 2, old: healthy})
    (change,) = changes.between(Counter([old]), +now, {})
    assert (change.verdict, change.copies) == ("regressed", 2)


def test_the_fewest_copies_regress():
    chance = random.Random(4)
    for _ in range(300):
        old, new = (
            [
                FINE._replace(scratch=chance.randrange(3), occupancy=chance.randrange(3))
                for _ in "abcd"
            ]
            for _ in "ab"
        )
        can_pass = any(
            all(
                b.scratch <= a.scratch + 1 and b.occupancy >= a.occupancy
                for a, b in zip(old, x, strict=True)
            )
            for x in itertools.permutations(new)
        )
        assert ("regressed" not in verdicts(old, new, "scratch=1")) == can_pass


def test_a_name_that_another_demangler_spelled_is_the_same_kernel():
    old = Record("k<{lambda()#1}>()", "gfx90a", FINE, "_Z1k")
    new = Record("k<'lambda'()>()", "gfx90a", FINE._replace(scratch=200), "_Z1k")
    assert [x.verdict for x in changes.between(Counter([old]), Counter([new]), {})] == ["regressed"]


def test_a_static_kernel_keeps_its_name_in_relocatable_code(work):
    work.write("a.hip", RUNTIME + "static __global__ void k() {}\nint main() { k<<<1, 1>>>(); }")
    for unit_id, flag in (("one", "--write-baseline"), ("two", "--baseline")):
        work.run("wavecc", "--offload-arch=gfx90a", "-fgpu-rdc", f"-cuid={unit_id}", "a.hip")
        found = work.json("report", "a.out", flag, "b.json")
    assert ".intern." in found["kernels"][0]["symbol"] and found["changes"] == []


def write_tiles(work, **sizes):
    """The kernels of the released baselines. Those that are named get other LDS and bounds."""
    kernels = {"under": (43008, 256), "over": (43100, 256), "wide": (53760, 256)} | sizes
    ir = "".join(
        f"""@{name}.lds = addrspace(3) global [{lds} x i8] poison
        define amdgpu_kernel void @{name}() "amdgpu-flat-work-group-size"="1,{bound}" {{
          store volatile i8 1, ptr addrspace(3) @{name}.lds
          ret void
        }}
        """
        for name, (lds, bound) in kernels.items()
    )
    for target in ("gfx950", "gfx1100"):
        work.write(f"code/{target}.co", "").write_bytes(samples.llc(ir, target)[0])


@pytest.mark.parametrize("launch", ["best-case", "blocks-of-256"])
def test_a_corrected_model_fails_no_released_baseline(work, launch):
    def regressed(stored, status):
        report = work.json("report", "code", f"--baseline={stored}", status=status)
        return [(x["name"], x["target"]) for x in report["changes"] if x["regressed"]]

    released = ROOT / f"tests/inputs/released/baseline-{launch}.json"
    write_tiles(work)
    assert work.json("report", "code", f"--baseline={released}")["changes"] == []
    # This one keeps the released lines of the other target.
    renewal = (f"--baseline={released}", "--write-baseline=mixed.json", "--target=gfx950")
    work.run("wavetool", "report", "code", *renewal)
    for stored in (released, "mixed.json"):
        write_tiles(work)
        assert regressed(stored, 0) == []
        write_tiles(work, over=(43200, 256))
        assert regressed(stored, 0) == []
        write_tiles(work, under=(43009, 256), wide=(53761, 256))
        assert regressed(stored, 1) == [("under", "gfx1100"), ("wide", "gfx950")]
        write_tiles(work, over=(43100, 64))
        assert regressed(stored, 1) == [("over", "gfx1100"), ("over", "gfx950")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_format_1_opens_whole(tmp_path, encoding):
    (tmp_path / "b").write_text(FORMAT_1.read_text(), encoding, newline="\r\n")
    found = baseline.read(str(tmp_path / "b"))
    figures = Figures(1, 2, 3, True, None, 5, 6, 7)
    gone = Record("void gone<3>(int*)", "gfx1100", figures, "_Z4goneILi3EEvPi")
    assert (found.launch, found.records[gone]) == (LaunchShape(), 2)
    assert baseline.render(found) == FORMAT_1.read_bytes()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format": 1', '"format": 2', "upgrade wavecc"),
        ('"format": 1,', "", "not a baseline"),
        ('  {"name": "void', '<<<<<<< HEAD\n{"name": "void', ":3: a merge conflict"),
        ("]}", "", "invalid JSON"),
        ('"scratch": 3', '"scratch": "3"', "kernel 2: 'scratch' must be a whole number"),
        ('"vgpr_spills": 0,', "", "kernel 1: 'vgpr_spills' must be"),
        ('"target": "gfx90a",', "", "kernel 1 lacks"),
    ],
)
def test_a_damaged_baseline_is_refused(tmp_path, old, new, cause):
    (tmp_path / "b").write_text(FORMAT_1.read_text().replace(old, new))
    with pytest.raises(WaveccError, match=cause):
        baseline.read(str(tmp_path / "b"))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf\r\n", "is empty"),
        (b'{\n"\xe9"}', ":2: .* not UTF-8"),
    ],
)
def test_a_baseline_with_no_text_is_refused(tmp_path, data, cause):
    (tmp_path / "b").write_bytes(data)
    with pytest.raises(WaveccError, match=cause):
        baseline.read(str(tmp_path / "b"))


def test_names_stay_text_in_markdown():
    text = output.markdown(["Kernel"], [["a|b<img src=x>`\n*c*"]] * 600, as_code=["Kernel"])
    assert text.splitlines()[2] == r"| `` a\|b<img src=x>`\n*c* `` |"
    assert text.endswith("And 100 more.\n")

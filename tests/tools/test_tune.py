"""`wavetool tune`"""

import contextlib
import random
import signal
import tomllib
from types import SimpleNamespace

import pytest
from harness import CASES, HOME, RUNTIME, finish, wait_until

from wavecc.engine import core
from wavecc.report.resources import Row
from wavecc.system.pool import Pool
from wavecc.toolchain import llvm_install
from wavecc.tuner import confirming, timing
from wavecc.tuner.benchmark import RunFailed
from wavecc.tuner.findings import Finding
from wavecc.tuner.search import Search

pytestmark = pytest.mark.light

SPILLING = (CASES / "bounds_spill.hip").read_text()
TUNE = ("--write=s.toml", "--", "--offload-arch=gfx90a", "-c", "a.hip", "-o", "out.o")
LOOP = f"""{RUNTIME}extern "C" __global__ void loop(float *x) {{
  for (int i = 0; i < 48; ++i) x[threadIdx.x] = x[i] / x[threadIdx.x];
}}"""
SIZE = ("--runs=4", "--figure=size: ([0-9]+)")


def pin(work, *left):
    """Settings at LLVM's values. The tuner leaves them alone, so it has little to try."""
    values = {"scheduler": '"max-occupancy"', "inline": 250, "unroll": 300, "unroll-private": 2700}
    lines = "".join(f"{k} = {v}\n" for k, v in values.items() if k not in left)
    return work.write("s.toml", f'# mine\nformat = 1\n[[kernel]]\nmatch = "*"  # all\n{lines}')


def added(work):
    return tomllib.loads((work / "s.toml").read_text())["kernel"][1:]


def test_it_ends_the_spills_and_a_build_gives_what_it_reported(work):
    work.write("a.hip", SPILLING + "__global__ void bystander(int *x) { *x = 1; }")
    found = work.json("tune", *TUNE)
    assert work.names() == ["a.hip", "s.toml"]
    (gain,) = found["improved"]
    assert (found["ranked_by"], found["kernels"], found["unfinished"]) == ("resources", 2, 0)
    assert gain["before"]["vgpr_spills"] > 0 == gain["after"]["vgpr_spills"]
    work.compile("a.hip", "--gpu-settings=s.toml")
    (built,) = work.json("report", "out.o", "--kernel=filter")["kernels"]
    assert built == gain["after"] | {"file": "out.o"}
    text = (work / "s.toml").read_text()
    assert 'max-threads-per-block = "auto"  # not timed: VGPR spills ' in text
    assert tomllib.loads(text)["kernel"] == [
        {"match": "_ZL6filterPfi", "target": "gfx90a", **gain["settings"]}
    ]


def test_it_says_when_a_block_size_would_do_better(work):
    work.write("a.hip", SPILLING.replace("static __global__", "__global__"))
    pin(work)
    assert (
        "--block-size=256 does better on gfx90a: VGPR spills 492 -> 0"
        in work.run("wavetool", "tune", *TUNE).stdout
    )
    (hint,) = work.json("tune", *TUNE)["with_block_size"]
    assert hint["settings"] == {"max-threads-per-block": 256} and added(work) == []
    assert work.json("tune", "--block-size=256", *TUNE)["with_block_size"] == []


def test_the_worst_kernels_are_tried_first():
    tried = []

    async def run(extracted, *_):
        tried.append(extracted.row.vgpr_spills)
        return [], True

    rows = [Row(*[0] * len(Row._fields))._replace(vgpr_spills=n) for n in (3, 0, 500, 40)]
    with Pool(1) as pool:
        search = Search(None, SimpleNamespace(pool=pool, kernels_at_once=2, run=run), None)
        pool.complete(search.run([SimpleNamespace(row=row) for row in rows]))
    assert tried == [500, 40, 3, 0]


@pytest.mark.promise
def test_a_bound_needs_a_proof_or_the_users_word_and_their_file_stays(work):
    work.write("a.hip", SPILLING.replace("static __global__", "__global__"))
    mine = b"\xef\xbb\xbf" + pin(work).read_bytes().replace(b"\n", b"\r\n").rstrip()
    (work / "s.toml").write_bytes(mine)
    said = work.run("wavetool", "tune", *TUNE).stdout
    assert "0 of 1 kernels improved" in said and "not timings" in said
    work.write("b.hip", (work / "a.hip").read_text().replace("<<<1, 256", "<<<1, 512"))
    assert work.json("tune", "--block-size=256", *TUNE, "b.hip")["improved"] == []
    assert (work / "s.toml").read_bytes() == mine
    (gain,) = work.json("tune", "--block-size=16x16", *TUNE)["improved"]
    assert gain["settings"] == {"max-threads-per-block": 256}
    now = (work / "s.toml").read_bytes()
    assert now.startswith(mine) and now.count(b"\n") == now.count(b"\r\n")
    work.compile("a.hip", "--gpu-settings=s.toml")
    assert work.kernels("vgpr_spills") == {"filter": 0}


@pytest.mark.long
def test_it_keeps_to_its_budget_and_resumes_after_an_interrupt(work):
    work.write("a.hip", SPILLING.replace("0.5f", "0.25f"))
    work.environ["WAVECC_CACHE_DIR"] = cache = work.temporary.parent / "own cache"
    mine = pin(work, "unroll", "unroll-private").read_text()
    found = work.json("tune", "--budget=0", *TUNE)
    assert (found["trials"], found["unfinished"], found["improved"]) == (0, 1, [])
    child = work.start("wavetool", "tune", *TUNE, WAVECC_JOBS=1)
    wait_until(lambda: any(b'"_ZL6filterPfi", "gfx90a"' in x for x in _entries(cache)))
    child.send_signal(signal.SIGINT)
    finish(child, -signal.SIGINT)
    assert (work / "s.toml").read_text() == mine and not any(work.temporary.iterdir())
    found = work.json("tune", *TUNE)
    assert found["trials_cached"] > 0 == found["unfinished"] and found["improved"]


def _entries(cache):
    return (x.read_bytes() for x in cache.glob("others/*/*") if x.suffix != ".partial")


def test_the_users_benchmark_decides(work):
    work.write("a.hip", LOOP)
    pin(work, "unroll")
    found = work.json("tune", "--measure=stat -c 'size: %s' out.o", *SIZE, *TUNE)
    assert (found["ranked_by"], len(found["improved"])) == ("timings", 1)
    assert added(work)[0]["unroll"] < 300
    left = (work / "out.o").read_bytes()
    assert f"-> {len(left)}, as medians of 8 runs each" in (work / "s.toml").read_text()
    work.compile("a.hip", "--gpu-settings=s.toml")
    assert (work / "out.o").read_bytes() == left


def test_a_failing_run_disqualifies(work):
    work.write("a.hip", LOOP)
    work.compile("a.hip", f"--gpu-settings={pin(work, 'unroll')}")
    right = (work / "out.o").rename(work / "right.o").read_bytes()
    command = "--measure=stat -c 'size: %s' out.o && cmp out.o right.o"
    done = work.run("wavetool", "tune", command, *SIZE, *TUNE)
    assert "for loop is disqualified: it ends with exit status 1" in done.stderr
    assert added(work) == [] and (work / "out.o").read_bytes() == right
    said = work.run("wavetool", "tune", "--measure=echo why; false", *TUNE, status=2).stderr
    assert "fails before any tuning" in said and "note: why" in said
    assert (work / "out.o").exists()


def test_a_search_that_is_cut_short_goes_on_and_tries_its_winner_again(tmp_path):
    class Stage:
        """The builder, the benchmark and the clock."""

        command, runs, pattern, higher_is_better = "", 5, None, False
        asked, is_broken, left = SimpleNamespace(output=None), False, 0

        def make_output(self, text):
            self.is_tuned = bool(text)

        def run(self, _):
            self.left -= 1
            if self.is_broken and self.is_tuned:
                raise RunFailed("wrong")
            return 2 - self.is_tuned, 0

        def has_run_out(self):
            return self.left <= 0

    def attempt():
        stage.left = 6
        environ = {"WAVECC_HOME": HOME.root, "WAVECC_CACHE_DIR": str(tmp_path)}
        opened = core.opened(llvm_install.find(environ), environ, 1)
        with opened as work, contextlib.suppress(timing.OutOfTime):
            referee = timing.Referee(stage, stage, b"", work, "", stage)
            referee.warm_up()
            return referee.choose([], [[Finding(row, row, {"unroll": 0}, {"unroll": ""})]])
        return "cut short"

    stage, row = Stage(), Row(**dict.fromkeys(Row._fields, 0) | {"name": "k", "symbol": "k"})
    assert [attempt() for _ in range(6)][4:] == [
        "cut short",
        (0, "measured: 2 s -> 1 s, as medians of 10 runs each"),
    ]
    stage.is_broken = True
    assert attempt() is None


def test_only_a_gain_beyond_the_noise_wins():
    chance = random.Random(3)

    def wins(gain, noise):
        def runs(mean):
            return [mean * chance.lognormvariate(0, noise) for _ in range(10)]

        return sum(timing.is_beyond_noise(runs(1), runs(1 - gain)) for _ in range(1000))

    assert wins(gain=0, noise=0.1) <= 3
    assert wins(gain=0.005, noise=0) == 0
    assert wins(gain=0.1, noise=0.03) > 990


def test_a_finding_that_harms_a_neighbour_or_does_not_hold_is_dropped():
    def row(name, scratch):
        return Row(**dict.fromkeys(Row._fields, 0) | {"symbol": name, "scratch": scratch})

    def build(found):
        tuned = {each.before.symbol for each in found}
        rows = [row(x, 4 if x in tuned - {"idle"} else 8) for x in names]
        return confirming.keyed([*rows, row("neighbour", int("harmful" in tuned))])

    names = ["good", "harmful", "fine", "idle", "sound"]
    found = [Finding(row(each, 8), row(each, 0), {}, {}) for each in names]
    kept = confirming.confirmed(found, build([]), build)
    assert [each.after for each in kept] == [row(x, 4) for x in ("good", "fine", "sound")]


@pytest.mark.parametrize(
    ("flags", "text", "cause"),
    [
        ("--write=no/s.toml -- a.hip", "", "its folder is missing"),
        ("--write=a.hip -- a.hip", "", "a.hip:2: invalid TOML"),
        ("--write=s.toml -- a.hip", 'kernel = [{match = "*"}]', "no entry can be added"),
        ("--write=t.toml -- --gpu-settings=s.toml a.hip", "", "reads one settings file"),
        ("--write=s.toml --measure=true -- -c a.hip", "", "name their output with -o"),
        ("--write=s.toml --measure=true --runs=2 -- a.hip", "", "under 4 runs"),
        ("--write=s.toml --measure=true -- --offload-arch=gfx942 a.hip", "", "say with --target"),
    ],
)
def test_bad_input(work, flags, text, cause):
    work.write("a.hip", LOOP)
    work.write("s.toml", text)
    said = work.run("wavetool", "tune", *flags.split(), "--offload-arch=gfx90a", status=2).stderr
    assert cause in said
    assert work.names() == ["a.hip", "s.toml"] and (work / "s.toml").read_text() == text

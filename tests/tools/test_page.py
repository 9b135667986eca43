"""`wavetool report --html`, in Chromium."""

import random
from functools import partial

import pytest
from harness import CASES, ROOT, RUNTIME
from playwright.sync_api import sync_playwright

from wavecc.report import page
from wavecc.report.resources import LaunchShape, Row
from wavecc.targets import occupancy, processors
from wavecc.targets.curves import RESOURCES, Model

pytestmark = pytest.mark.light

HOSTILE = "</script><img src=x onerror='document.title=1'><!-- {data} &amp;"
TILED = """
__global__ void __launch_bounds__(256) tiled(float *x) {
  __shared__ float kept[5000];
  kept[threadIdx.x] = *x;
  __syncthreads();
  *x = kept[int(x[1])];
}
"""


@pytest.fixture
def browse():
    """The page must raise no error and ask for nothing."""
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=ROOT / ".venv/browser/run")
        tab, events = browser.new_context(offline=True).new_page(), []
        for name in ("pageerror", "console", "request"):
            tab.on(name, partial(list.append, events))

        def show(path):
            tab.goto(path.as_uri())
            return tab

        yield show
        assert [getattr(each, "url", each) for each in events] == [tab.url]


def column(tab, number):
    return tab.locator(f"tbody td:nth-child({number})").all_text_contents()


def random_row(chance, name):
    target = chance.choice(["gfx906", "gfx90a", "gfx1030", "gfx1100"])
    hardware, most = processors.hardware_of(target), chance.choice([64, 256, 1024])
    used = {"vgprs": chance.randint(1, 256), "sgprs": chance.randint(8, 104), "max_threads": most}
    used |= {"lds": chance.choice([0, chance.randint(1, 65536)]), "min_threads": 1}
    which = {"name": name, "target": target, "processor": target, "file": "a.o"}
    row = Row(**dict.fromkeys(Row._fields, 0) | used | which | {"wave_size": hardware.wave_size})
    found = occupancy.best_case(hardware, row.demand())
    return row._replace(
        occupancy=found.waves, limiter=found.limiter, max_occupancy=hardware.max_waves
    )


def test_tables_curves_and_changes(work, browse):
    text = (CASES / "bounds_spill.hip").read_text() + TILED
    work.compile(work.write("a.hip", text), "--gpu-max-threads-per-block=256")
    work.run("wavetool", "report", "out.o", "--write-baseline=b.json")
    odd = f'__global__ void odd() asm("{HOSTILE}");\n__global__ void odd() {{}}\n'
    work.compile(work.write("a.hip", RUNTIME + odd + text), targets="gfx90a,gfx1100")
    work.run("wavetool", "report", "out.o", "--baseline=b.json", "--html=p.html", status=1)

    tab = browse(work / "p.html")
    assert column(tab, 1) == ["regressed", *["new"] * 4]
    assert column(tab, 4)[0].startswith("VGPR spills 0 -> ")
    tab.get_by_role("button", name="Kernels").click()
    assert HOSTILE in column(tab, 1) and tab.title() == "Kernel resources"
    for is_falling in (True, False):
        tab.get_by_role("button", name="VGPRs").click()
        counts = [*map(int, column(tab, 5))]
        assert counts == sorted(counts, reverse=is_falling) and len(set(counts)) > 2
    tab.get_by_label("Only spills").check()
    assert column(tab, 1) == ["filter(float*, int)"]
    tab.get_by_label("Only spills").uncheck()
    tab.get_by_label("Search").fill("TILED")
    tab.get_by_role("button", name="By target").click()
    waves = [work.kernels("occupancy", each)["tiled"] for each in ("gfx1100", "gfx90a")]
    assert tab.locator("tbody td").all_text_contents()[1:] == [f"{waves[0]}/16", f"{waves[1]}/8"]
    tab.locator("tbody td").last.click()
    marks = tab.locator("circle title").all_text_contents()
    assert marks[1:] == [f"20000: {waves[1]} waves", "256: 3 waves"]
    on_curve = """dots => dots.map(dot => dot.parentNode.querySelector(".curve")
        .isPointInStroke(new DOMPoint(dot.cx.baseVal.value - 0.1, dot.cy.baseVal.value)))"""
    assert tab.locator("circle").evaluate_all(on_curve) == [True] * 3


def test_only_a_page_of_10000_kernels_is_drawn(tmp_path, browse):
    chance = random.Random(1)
    rows = [random_row(chance, f"kernel<{number}>(float*)") for number in range(10_000)]
    rows[7] = rows[7]._replace(dynamic_stack=True)
    (tmp_path / "p.html").write_bytes(page.render(rows, LaunchShape(), None))
    tab = browse(tmp_path / "p.html")
    tab.get_by_role("button", name="Next").click()
    assert tab.locator("#position").text_content() == "101 to 200 of 10,000"
    assert column(tab, 1) == [each.name for each in rows[100:200]]
    tab.get_by_label("Search").fill("<9999>")
    assert column(tab, 1) == [rows[-1].name]
    tab.get_by_label("Search").fill("")
    tab.get_by_label("Only spills").check()
    assert tab.locator("td.bad").all_text_contents() == ["0+"]


def test_what_is_not_known_shows_so_and_sorts_last(tmp_path, browse):
    chance = random.Random(1)
    of_cuda = random_row(chance, "cuda")._replace(is_from_cubin=True)
    rows = [of_cuda, random_row(chance, "none"), random_row(chance, "some")._replace(vgpr_spills=3)]
    (tmp_path / "p.html").write_bytes(page.render(rows, LaunchShape(), None))
    tab = browse(tmp_path / "p.html")
    for expected in (["3", "0", "?"], ["0", "3", "?"]):
        tab.get_by_role("button", name="V spills").click()
        assert column(tab, 7) == expected


@pytest.mark.parametrize("threads", [None, 64])
def test_the_next_step_is_the_least_cut_that_gains_a_wave(threads):
    chance = random.Random(2)
    for row in (random_row(chance, "k") for _ in range(300)):
        hardware, demand = processors.hardware_of(row.target), row.demand()
        model = Model.of(hardware, demand, threads)

        def waves(hardware=hardware, demand=demand, **amounts):
            return occupancy.of(hardware, demand._replace(**amounts), threads).waves

        for name in RESOURCES:
            alone = next(w for most, w in model.alone(name) if most >= getattr(row, name))
            assert min(alone, model.waves(**{name: 0})) == waves()
        if not (step := model.next_step()):
            assert waves(**dict.fromkeys(RESOURCES, 0)) == waves()
            continue
        assert waves(**step.amounts) == step.waves > waves()
        for name, most in step.amounts.items():
            assert waves(**step.amounts | {name: most + 1}) == waves()

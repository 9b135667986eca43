"""`wavetool report --html`, in Chromium."""

import random
import re
import shutil
from functools import partial

import pytest
from harness import CASES, ROOT, RUNTIME
from playwright.sync_api import sync_playwright

from wavecc.binary.kernel_names import Matcher
from wavecc.report import copies, page, short_names
from wavecc.report.copies import Listing
from wavecc.report.resources import LaunchShape, Row
from wavecc.targets import occupancy, processors
from wavecc.targets.curves import RESOURCES, Model

pytestmark = pytest.mark.light

ANY_LAUNCH = LaunchShape()
HOSTILE = "</script><img src=x onerror='document.title=1'><!-- {data} &amp;"
TILED = """
__global__ void __launch_bounds__(256) tiled(float *x) {
  __shared__ float kept[5000];
  kept[threadIdx.x] = *x;
  __syncthreads();
  *x = kept[int(x[1])];
}
"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=ROOT / ".venv/browser/run")


@pytest.fixture
def browse(browser, tmp_path):
    """It takes a file, or rows. The page must raise no error and ask for nothing."""
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 720})
    tab, events = context.new_page(), []
    for name in ("pageerror", "console", "request"):
        tab.on(name, partial(list.append, events))

    def show(source, launch=ANY_LAUNCH):
        path = source
        if isinstance(source, list):
            short = short_names.of(row.name for row in source)
            listing = Listing(source, copies.fold(source), None, short)
            (path := tmp_path / "p.html").write_bytes(page.render(listing, launch))
        tab.goto(path.as_uri())
        return tab

    yield show
    assert {str(getattr(x, "url", x)).partition("#")[0] for x in events} == {
        tab.url.partition("#")[0]
    }
    context.close()


def column(tab, title):
    number = tab.locator("th").all_text_contents().index(title) + 1
    return tab.locator(f"tbody td:nth-child({number})").all_text_contents()


def sort_by(tab, title):
    tab.get_by_role("columnheader", name=title, exact=True).click()


def panel(tab):
    return tab.locator("#detail").inner_text()


def row_of(name, target="gfx1100", **figures):
    hardware = processors.hardware_of(target)
    fields = {"name": name, "symbol": f"_Z{len(name)}", "target": target, "processor": target}
    fields |= {"file": "a.o", "place": None, "wave_size": hardware.wave_size, "vgprs": 8}
    fields |= {"max_threads": 256, "min_threads": 1, "max_occupancy": hardware.max_waves}
    row = Row(**dict.fromkeys(Row._fields, 0) | fields | figures)
    found = occupancy.best_case(hardware, row.demand())
    return row._replace(occupancy=found.waves, limiter=found.limiter)


def random_row(chance, name):
    target = chance.choice(["gfx906", "gfx90a", "gfx1030", "gfx1100"])
    used = {"vgprs": chance.randint(1, 256), "sgprs": chance.randint(8, 104)}
    used |= {"lds": chance.choice([0, chance.randint(1, 65536)])}
    return row_of(name, target, max_threads=chance.choice([64, 256, 1024]), **used)


def test_tables_curves_and_changes(work, browse):
    text = (CASES / "bounds_spill.hip").read_text() + TILED
    work.compile(work.write("a.hip", text), "--gpu-max-threads-per-block=256")
    work.run("wavetool", "report", "out.o", "--write-baseline=b.json")
    odd = f'__global__ void odd() asm("{HOSTILE}");\n__global__ void odd() {{}}\n'
    work.compile(work.write("a.hip", RUNTIME + odd + text), targets="gfx90a,gfx1100")
    work.run("wavetool", "report", "out.o", "--baseline=b.json", "--html=p.html", status=1)

    tab = browse(work / "p.html")
    assert column(tab, "Change") == ["regressed", *["new"] * 4]
    assert tab.locator("tbody .worse").first.text_content() == "VGPR spills 0 \u2192 492 (worse)"
    assert tab.locator("tbody .better").text_content() == "waves 1 \u2192 4 (better)"
    tab.get_by_role("button", name="Kernels").click()
    assert HOSTILE in column(tab, "Kernel") and tab.title() == "Kernel resources"
    for is_falling in (True, False):
        sort_by(tab, "VGPRs")
        counts = [*map(int, column(tab, "VGPRs"))]
        assert counts == sorted(counts, reverse=is_falling) and len(set(counts)) > 2
    tab.get_by_label("Search").fill("TILED")
    tab.get_by_role("button", name="By target").click()
    waves = [work.kernels("occupancy", each)["tiled"] for each in ("gfx90a", "gfx1100")]
    assert tab.locator("tbody td").all_text_contents()[1:] == [f"{waves[0]}/8", f"{waves[1]}/16"]
    tab.locator("tbody td").last.click()
    assert tab.locator("circle title").all_text_contents()[1] == f"20000: {waves[1]} waves"


def test_a_regression_leads_to_its_own_copy_and_each_copy_counts(work, browse):
    work.write("a.hip", (CASES / "bounds_spill.hip").read_text())
    for name, flags in (("good.o", ["--gpu-max-threads-per-block=256"]), ("bad.o", [])):
        work.compile("a.hip", *flags)
        (work / "out.o").rename(work / name)
    for name in ("a.o", "b.o", "c.o"):
        shutil.copy(work / "good.o", work / name)
    argv = ("wavetool", "report", "a.o", "b.o", "c.o", "--kernel=fil*", "--block-size=128")
    work.run(*argv, "--write-baseline=b.json")
    for name in ("a.o", "b.o"):
        shutil.copy(work / "bad.o", work / name)
    said = work.run(*argv, "--baseline=b.json", "--html=p.html", status=1).stdout
    assert "2 of 3 kernels regressed" in said and "a.o and 1 more" in said
    tab = browse(work / "p.html")
    assert column(tab, "Copies") == ["2"] and "a.o, b.o" in panel(tab) and "c.o" not in panel(tab)
    assert "it uses 128" in panel(tab)
    heading = tab.locator("#summary").text_content()
    assert all(x in heading for x in ("2 of 3", "blocks of 128 threads", "--kernel 'fil*'"))


def test_the_table_is_one_stop_for_tab_and_works_by_keyboard(browse):
    rows = [row_of(f"void deep::k<float, {n}>(float*)", vgprs=200 - n) for n in range(150)]
    tab = browse(rows)

    def press(*keys):
        for key in keys:
            tab.keyboard.press(key)
        return tab.evaluate("document.activeElement.textContent")

    tab.get_by_label("Only scratch").focus()
    assert press("Tab") == "k<..., 0>" and press("Tab") == "Next"
    assert press("Shift+Tab", "ArrowDown", "ArrowDown") == "k<..., 2>" in panel(tab)
    press("Control+c")
    assert press("End") == "k<..., 149>" and "101 to 150" in tab.locator("#position").inner_text()
    assert press("Home", "ArrowUp", *["ArrowRight"] * 3, "Enter", "Space", "ArrowDown") == "51"
    press("Shift+Tab", "Shift+Tab", "Shift+Tab", "Control+v")
    assert tab.get_by_label("Search").input_value() == rows[2].name
    assert column(tab, "Kernel") == ["k<..., 2>"]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (row_of("k", vgprs=174), "Its 174 VGPRs keep out more. 6 fewer give 9 waves"),
        (row_of("k", "gfx906", sgprs=90), "Its 90 SGPRs keep out more. 2 fewer give 9 waves"),
        (row_of("k", "gfx90a", lds=33000), "LDS keep out more. 232 fewer give 2 waves"),
    ],
)
def test_the_next_step_is_said_and_labelled(browse, row, expected):
    tab = browse([row])
    assert expected in panel(tab)
    most, waves = re.search(r"give (\d+) waves: at most (\d+)", panel(tab)).groups()[::-1]
    chart = tab.locator("figure", has_text=expected.split(" keep")[0].split()[-1])
    assert most in chart.locator(".amount").all_text_contents()
    assert waves in chart.locator(".step").all_text_contents()


def test_every_dot_is_on_its_curve_and_agrees_with_the_table(browse):
    chance = random.Random(3)
    tab = browse([random_row(chance, f"k{number}") for number in range(100)])
    seen = tab.evaluate("""[...document.querySelectorAll("tbody tr")].map(row => {
      row.cells[0].click();
      const dots = [...document.querySelectorAll("circle")].map(dot => [
        dot.textContent.split(" ")[1],
        dot.parentNode.querySelector(".curve")
          .isPointInStroke(new DOMPoint(dot.cx.baseVal.value - 0.1, dot.cy.baseVal.value))]);
      const lack = document.querySelectorAll("figure").length - dots.length;
      return [row.cells[2].textContent.split("/")[0], dots, lack, byId("detail").textContent];
    })""")
    for waves, dots, lack, text in seen:
        assert dots == [[waves, True]] * len(dots) and lack == ("only whole blocks" in text)


def test_the_panel_follows_targets_searches_and_reloads(browse):
    rows = [row_of("both", "gfx90a"), row_of("both"), row_of("one", "gfx90a"), row_of("third")]
    tab = browse(rows)
    tab.get_by_role("button", name="By target").click()
    tab.locator("tbody tr").nth(1).locator("td").last.click()
    assert panel(tab) == "one has no code for gfx1100."
    tab.get_by_label("Search").fill("gfx11 both")
    assert tab.locator("th").all_text_contents() == ["Kernel", "gfx1100"]
    assert "gfx1100" in panel(tab) and "gfx90a" not in panel(tab)
    tab.get_by_label("Search").fill("nothing")
    assert panel(tab) == "No kernel is shown."
    tab.get_by_label("Search").fill("h")
    tab.get_by_label("Show").select_option("LDS")
    for _ in range(2):
        sort_by(tab, "Kernel")
    tab.locator("tbody td").last.click()
    before = tab.locator("body").inner_text()
    tab.reload()
    assert tab.locator("body").inner_text() == before and column(tab, "Kernel") == ["third", "both"]


@pytest.mark.parametrize("width", [1280, 640])
def test_names_stay_in_view_and_no_figure_is_cut(browse, width):
    targets = [x.name for x in processors.PROCESSORS if x.hardware][:24]
    tab = browse([row_of("long" * 30, target, code_bytes=1680) for target in targets])
    tab.set_viewport_size({"width": width, "height": 720})
    tab.get_by_role("button", name="By target").click()
    tab.get_by_label("Show").select_option("Code")
    tab.locator("tbody td").first.click()
    for _ in targets:
        tab.keyboard.press("ArrowRight")
        assert tab.evaluate("""() => {
          const frame = byId("scroller").getBoundingClientRect();
          const box = x => x.getBoundingClientRect();
          const [name, ...cells] = document.querySelector("tbody tr").cells;
          const shown = cells.filter(x => getComputedStyle(x).color !== "rgba(0, 0, 0, 0)");
          return box(name).left === frame.left && shown.includes(document.activeElement) &&
            shown.every(x => box(x).left >= box(name).right - 1 && box(x).right <= frame.right + 1);
        }""")
    assert tab.evaluate("document.documentElement.scrollWidth") <= width


def test_numbers_sort_by_value_and_spills_are_not_scratch(browse):
    rows = [row_of("k<104>", vgpr_spills=1, scratch=4), row_of("k<16>", scratch=4), row_of("k<9>")]
    tab = browse(rows)
    sort_by(tab, "Kernel")
    assert column(tab, "Kernel") == ["k<9>", "k<16>", "k<104>"]
    tab.get_by_label("Only scratch").check()
    assert column(tab, "Kernel") == ["k<16>", "k<104>"]
    tab.get_by_label("Only spills").check()
    assert column(tab, "Kernel") == ["k<104>"]


def test_the_search_takes_the_patterns_of_the_command_line(browse):
    names = [
        "void a::b::mul<(type)2, x::Y, 16>(float const*)",
        "void a::mul<(type)3, int [3], 8>(int)",
    ]
    names += ["(anonymous namespace)::fill(int*)", "fill_more(int*, unsigned long)"]
    rows = [row_of(name)._replace(symbol=f"_Z{n}q") for n, name in enumerate(names)]
    tab = browse(rows)
    patterns = [
        "mul<2,Y,16>",
        "b::m?l",
        "mul<..., 8>",
        "f*l",
        "*more(*)",
        "_Z[12]q",
        "_Z[!0]?",
        "z*",
    ]
    patterns += [
        "mul < 3 , int[3], ...>",
        "fill( int * )",
        "*l*l*",
        "[z-a]",
        "mul<(type)2, *",
        "(*",
    ]
    for pattern in patterns:
        tab.get_by_label("Search").fill(pattern)
        found = tab.locator("td.name").evaluate_all("cells => cells.map(cell => cell.title)")
        assert found == [x.name for x in rows if Matcher([pattern]).matching(x.symbol, x.name)], (
            pattern
        )


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("ptr<float*>", ["ptr<float*>"]),
        ("void ptr<float*>()", ["ptr<float*>"]),
        ("ptr<f*> a.o", ["ptr<float>", "ptr<float*>"]),
        ("ptr<f*> b.o", []),
        ("void p?r<float>", ["ptr<float>"]),
        ("sm?ll<int>", ["small"]),
        ("_ZL1?v", ["k"]),
        ("ptr[]<-a]float>", ["ptr<float>"]),
    ],
)
def test_the_search_knows_own_names_results_files_and_cuids(browse, query, expected):
    names = ["void ptr<float>()", "void ptr<float*>()", "If<sizeof (int) < 8>::type small<int>()"]
    static = row_of("k() (.intern.1f)")._replace(symbol="_ZL1kv.intern.1f")
    tab = browse([*map(row_of, names), static])
    tab.get_by_label("Search").fill(query)
    assert column(tab, "Kernel") == expected


def test_the_first_and_the_last_page_keep_the_focus(browse):
    tab = browse([row_of(f"k<{number}>") for number in range(150)])
    tab.get_by_role("button", name="Next").focus()
    for expected in ("previous", "next"):
        tab.keyboard.press("Enter")
        assert tab.evaluate("document.activeElement.id") == expected


def test_only_a_page_of_10000_kernels_is_drawn(browse):
    chance = random.Random(1)
    rows = [random_row(chance, f"kernel<{number}>(float*)") for number in range(10_000)]
    rows[7] = rows[7]._replace(dynamic_stack=True)
    tab = browse(rows)
    tab.get_by_role("button", name="Next").click()
    assert tab.locator("#position").text_content() == "101 to 200 of 10,000"
    assert column(tab, "Kernel") == [f"kernel<{number}>" for number in range(100, 200)]
    tab.get_by_label("Search").fill("<9999>")
    assert column(tab, "Kernel") == ["kernel<9999>"]
    tab.get_by_label("Search").fill("")
    tab.get_by_label("Only scratch").check()
    assert tab.locator("td.bad").all_text_contents() == ["0+"]


def test_what_is_not_known_shows_so_and_sorts_last(browse):
    of_cuda = row_of("cuda", is_from_cubin=True, spill_store_bytes=None)
    tab = browse([of_cuda, row_of("none"), row_of("some", vgpr_spills=3)])
    for expected in (["3", "0", "?"], ["0", "3", "?"]):
        sort_by(tab, "V spills")
        assert column(tab, "V spills") == expected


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

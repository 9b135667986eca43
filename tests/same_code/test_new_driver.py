"""clang's new offload driver, which clang 22 has as an option and clang 24 as its only one."""

import pytest
import sdks
from harness import BARE, CASES, CORPUS, RUNTIME

from wavecc.compare import comparison

pytestmark = pytest.mark.promise

NEW, BOTH = "--offload-new-driver", ["gfx1100", "gfx90a:xnack+"]
SMALL = '#include "bare.h"\n__global__ void k(unsigned *x) { *x = touch(x, 4, 2) + VALUE; }\n'


def compared(work, *argv):
    """Returns the journal of our compile, after requiring clang's code and its diagnostics."""
    argv = ("-cuid=test", *argv)
    said = work.compile(*argv, targets=",".join(BOTH), WAVECC_PASSTHROUGH=1)
    expected = (work / "out.o").read_bytes()
    assert work.compile(*argv, targets=",".join(BOTH)) == said
    verdicts = comparison.compare((work / "out.o").read_bytes(), expected)
    assert {x.target for x in verdicts if x.kind == comparison.KERNEL} == {*BOTH}
    assert [x for x in verdicts if x.differences] == []
    return work.journal


@pytest.mark.parametrize(
    "flags", [(), ("-g", "--offload-compress", "-mllvm", "-enable-post-misched=0")], ids=" ".join
)
def test_our_back_end_makes_both_of_its_stages(work, flags):
    argv = (NEW, *flags, CORPUS / "arithmetic.hip")
    journal = compared(work, *argv)
    assert len(journal.where(verdict="units_reused")) == 2 * len(BOTH)
    assert not journal.where(verdict="fell_back")
    assert work.compile("-cuid=test", *argv, targets=",".join(BOTH)) == ""
    assert work.journal.hits() == [*BOTH, "host"]


def test_lld_links_alone_where_calls_stay(work):
    journal = compared(work, NEW, CASES / "lds_helpers.hip")
    assert journal.where("lld alone", why="calls_in_link").targets() == BOTH


def test_a_warning_of_its_link_is_in_llds_words(work):
    loop = '_Pragma("unroll") for (unsigned i = 1; i != *x; i *= 3) x[i] = 1;'
    work.write("a.hip", f'#include "bare.h"\n__global__ void k(unsigned *x) {{ {loop} }}')
    argv = (*BARE, NEW, "-Wno-pass-failed", "a.hip")
    assert "lld: warning: " in (said := work.compile(*argv, WAVECC_PASSTHROUGH=1))
    assert work.compile(*argv) == said
    assert not work.journal.where(verdict="fell_back")


def test_tuning_works_under_it(work):
    work.compile(NEW, CASES / "lds_indirect.hip", "--gpu-lds=table")
    assert sorted(work.kernels("lds").values()) == [0, 49152]
    work.compile(*BARE, NEW, "-DVALUE=1", "--gpu-inline-threshold=0", work.write("a.hip", SMALL))
    assert not work.journal.where("plain clang")


@pytest.mark.light
def test_the_simulator_works_under_it(work):
    body = '__global__ void k(unsigned *x) { *x = 39; }\nint main() { run("k", k); }'
    work.run(
        "wavecc",
        NEW,
        "--gpu-simulate",
        "--offload-arch=gfx90a",
        work.write("a.hip", RUNTIME + body),
    )
    assert work.run("prlimit", "--data=unlimited", "./a.out").stdout == "k 39 0\n"


def test_relocatable_objects_give_clangs_kernels_at_its_link(work):
    common = ("wavecc", *BARE, NEW, "-fgpu-rdc", "-fPIC", "--offload-arch=gfx90a", "-cuid=test")
    work.write("a.hip", SMALL)
    linked = []
    for passes_through, hits in ((1, []), (0, []), (0, ["gfx90a", "host"])):
        argv = (*common, "-DVALUE=1", "-c", "a.hip")
        assert work.journal_of(*argv, WAVECC_PASSTHROUGH=passes_through).hits() == hits
        work.run(*common, "-Qunused-arguments", "-shared", "a.o", "-o", "out.o")
        linked.append(work.instructions())
    assert linked[0] == linked[1] == linked[2] != {}
    assert "links relocatable code itself" in work.run(*argv, "--gpu-lds=table", status=1).stderr
    link = ("wavecc", NEW, "--offload-arch=gfx90a", "-shared", "a.o", "--gpu-lds=table")
    assert "links relocatable code itself" in work.run(*link, status=1).stderr


def test_a_folder_that_it_cannot_work_in_spoils_no_later_compile(cold):
    (cold / "a,b").mkdir()
    argv = (*BARE, NEW, "-DVALUE=1", cold.write("a.hip", SMALL))
    cold.compile(*argv, TMPDIR=cold / "a,b", status=1)
    cold.compile(*argv)
    assert cold.journal.units_reused()


@pytest.mark.parametrize("flags", [("-g",), ("-fgpu-rdc",)], ids=" ".join)
def test_a_build_is_reproducible_under_it(work, flags):
    made = []
    for name in ("one", "a second"):
        source = work.write(f"{name}/a.hip", SMALL)
        mapped = (f"-ffile-prefix-map={source.parent}=.", "-DVALUE=1", *flags)
        work.compile(*BARE, NEW, *mapped, source, targets=",".join(BOTH), WAVECC_CACHE_DIR=name)
        assert not work.journal.where("plain clang")
        made.append((work / "out.o").read_bytes())
    assert made[0] == made[1]


def test_clang_24_gives_its_own_kernels_with_headers_and_the_cache(work):
    sdks.lay_out(work, "vendor", 7, 24)
    text = (CORPUS / "waves.hip").read_text()
    journal = compared(work, work.write("a.hip", text))
    assert b"clang version 24." in (work / "out.o").read_bytes()
    assert journal.where("precompiled header", "used").targets() == [*BOTH, "host"]
    assert not journal.where("precompiled header", "unused"), "it uses HIP 7's warpSize"
    argv = ("-cuid=test", work / "a.hip")
    work.compile(*argv, targets=",".join(BOTH))
    assert work.journal.hits() == [*BOTH, "host"]
    work.write("a.hip", f"{text}// More.\n")
    work.compile(*argv, targets=",".join(BOTH))
    assert work.journal.where("link", "taken").targets() == BOTH
    work.write("b.hip", SMALL)
    for mode in (("--genco",), ("-fgpu-rdc",)):
        argv = (*BARE, "-DVALUE=1", *mode, "--offload-arch=gfx90a:xnack+", "b.hip")
        assert not work.same_as_clang(*argv).where("plain clang", target="")
    tuned = (*BARE, "-DVALUE=1", "--gpu-unroll-threshold=0", "--save-temps", "b.hip")
    assert "cannot honour" in work.compile(*tuned, status=1)

"""The SDK's own clang does the work, also if it is old and has no libLLVM."""

from collections import Counter

import pytest
import sdks
from differential import features, generator, small_sdk, trial
from harness import BARE, CORPUS, HOME, KERNEL, Workspace

from wavecc.compare import comparison

SMALL = '#include "bare.h"\n#include "own.h"\n__global__ void kernel(int *x) { *x = VALUE; }\n'
TARGETS = ("gfx1100", "gfx90a")


@pytest.fixture(autouse=True)
def _sources(work):
    work.write("a.hip", SMALL)
    work.write("own.h", "#define VALUE 1\n")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """All tests share it, and so the verdict of its probe."""
    owner = Workspace(tmp_path_factory.mktemp("vendor"), "")
    return owner.environ, sdks.add_clang_alone(owner, sdks.lay_out(owner, "vendor", 6), 19)


@pytest.fixture
def clang(work, installed):
    work.environ |= {name: installed[0][name] for name in ("ROCM_PATH", "LD_LIBRARY_PATH")}
    return installed[1]


@pytest.mark.promise
def test_it_gives_that_clangs_bytes(work, clang):
    text = "".join((CORPUS / f"{name}.hip").read_text() for name in ("arithmetic", "waves"))
    work.write("a.hip", text)
    argv = ("-O3", f"--offload-arch={','.join(TARGETS)}", "-cuid=test", "-c", "a.hip")
    work.run(clang, "--driver-mode=g++", f"--rocm-path={clang.parents[3]}", *argv, "-o", "clang.o")
    for hits in ([], [*TARGETS, "host"]):
        assert work.run("wavecc", *argv, WAVECC_JOURNAL=work.new_journal()).stderr == ""
        assert (work / "a.o").read_bytes() == (work / "clang.o").read_bytes()
        assert work.journal.hits() == hits
        if not hits:
            assert work.journal.where("precompiled header", "used").targets() == [*TARGETS, "host"]
    report = work.json("doctor")
    assert (report["clang"], report["libllvm"], report["ok"]) == (str(clang), None, True)


SIBLINGS = "--offload-arch=gfx1100,gfx1101"
ASKING = 'extern "C" __device__ __attribute__((address_space(4))) const int __oclc_ISA_version;'


@pytest.mark.promise
def test_siblings_share_its_front_end(work, clang):
    asking = f"{ASKING} __global__ void asks(int *x) {{ *x = __oclc_ISA_version; }}"
    work.write("a.hip", (CORPUS / "arithmetic.hip").read_text() + asking)
    journal = work.same_as_clang(SIBLINGS, "-O3", "a.hip")
    assert len(journal.where("back end", "done")) == 2
    assert len([event for event in journal if event["step"].startswith("shared front end")]) == 1


@pytest.mark.promise
@pytest.mark.parametrize(
    ("value", "flag"),
    [
        ("OF_PROCESSOR", "-O3"),
        ("(x[1] + 1.f) * x[2] + x[3] * 2.f / 3", "-ffast-math"),
        ('1; _Pragma("unroll") for (int i = 1; i != *x; i *= 3) x[i] = 1', "-O3"),
        ('1; asm volatile(".incbin \\"word\\"")', "-O3"),
    ],
)
def test_siblings_that_need_the_source_get_clangs_whole_job(work, clang, value, flag):
    told = "#if __gfx1101__\n#define OF_PROCESSOR 1\n#else\n#define OF_PROCESSOR 2\n#endif\n"
    work.write("own.h", f"{told if 'PROCESSOR' in value else ''}#define VALUE {value}\n")
    argv = (*BARE, SIBLINGS, flag, "a.hip")
    for word in ("1st word", "2nd word"):
        work.write("word", word)
        assert len(work.same_as_clang(*argv).where("back end", "done")) < 2 or "unroll" in value
    argv = ("wavecc", *argv, "-c")
    assert work.run(*argv).stderr == work.run(*argv, WAVECC_PASSTHROUGH=1).stderr


@pytest.mark.promise
@pytest.mark.parametrize("flags", [("-ffast-math",), ("-g",)], ids=" ".join)
def test_its_back_end_runs_only_if_the_ir_has_changed(work, clang, flags):
    def is_reused(header, comment=""):
        work.write("own.h", header)
        work.write("a.hip", SMALL + comment)
        argv = ("--offload-arch=gfx90a", *BARE, *flags)
        journal = work.same_as_clang(*argv, "a.hip")
        return bool(journal.where("cache", "same_ir", target="gfx90a"))

    edits = [("#define VALUE 1",), ("#define VALUE 1", "// More.\n"), ("#define VALUE 2",)]
    assert [is_reused(*edit) for edit in edits] == [False, True, False]


@pytest.mark.promise
@pytest.mark.parametrize("topic", ["precompiled pragmas", "precompiled declarations"])
def test_its_headers_are_as_safe(work, clang, tmp_path, topic):
    sdk, events = small_sdk.install(tmp_path / "sdk"), Counter()
    recipes = (generator.recipe(seed) for seed in range(len(features.ALL)))
    for recipe in [x for x in recipes if x.topic == topic][::4]:
        (folder := tmp_path / str(recipe.seed)).mkdir()
        own = Workspace(folder, work.environ["WAVECC_CACHE_DIR"])
        own.environ["LD_LIBRARY_PATH"] = work.environ["LD_LIBRARY_PATH"]
        own.environ["WAVECC_LLVM"] = clang.parents[1]
        events += trial.run(own, recipe, sdk, simulates=False)
    assert events["library's header"]


@pytest.mark.promise
def test_relocatable_code_is_linked_by_its_lld(work, clang):
    argv = ("wavecc", *BARE, "--offload-arch=gfx90a", "-fgpu-rdc", "-fPIC", "-cuid=test", "-shared")
    made = []
    for passes_through in (1, 0):
        work.run(*argv, "a.hip", "-o", "out.o", WAVECC_PASSTHROUGH=passes_through)
        made.append((work / "out.o").read_bytes())
    verdicts = comparison.compare_device_code(*made)
    assert [x.differences for x in verdicts if x.kind == comparison.KERNEL] == [()]


@pytest.mark.promise
def test_its_device_link_is_kept_until_a_file_that_it_reads_changes(work, clang):
    work.write("own.h", '#define VALUE 1; asm volatile(".incbin \\"word\\"")\n')
    work.write("word", "")
    argv = ("wavecc", *BARE, "-Qunused-arguments", "--offload-arch=gfx90a", "-fgpu-rdc", "-fPIC")
    work.run(*argv, "-c", "a.hip")
    for word, hits in (("1st word", []), ("1st word", ["gfx90a"]), ("2nd word", [])):
        work.write("word", word)
        assert work.journal_of(*argv, "-shared", "a.o").hits() == hits
        assert word.encode() in (work / "a.out").read_bytes()


def test_options_that_it_has_flags_for_stay_with_it(work, clang):
    work.write("a.hip", '#include "bare.h"\n__global__ void k(unsigned *x) { touch(x, 4, 2); }')
    flags = ("--gpu-threshold=inline=0,inline-multiplier=1,unroll=9,unroll-private=9",)
    assert work.compile(*BARE, *flags, "--gpu-max-threads-per-block=64", "a.hip") == ""
    assert work.kernels("max_threads") == {"k": 64}
    assert b"clang version 19." in (work / "out.o").read_bytes()


@pytest.mark.parametrize(
    "option", ["--gpu-lds=table", "--gpu-max-threads-per-block=auto", "--gpu-inline-profile=all"]
)
def test_an_option_that_needs_a_libllvm_gets_another_clang_and_a_warning(work, clang, option):
    (line,) = work.compile(*BARE, option, "a.hip").splitlines()
    assert f"{option} needs a libLLVM, and the SDK's clang 19 in {clang.parents[1]} " in line
    assert f"so clang 22 in {HOME.packages} is used" in line
    assert b"clang version 22." in (work / "out.o").read_bytes()
    assert "set WAVECC_LLVM" in work.compile(*BARE, option, "-fgpu-rdc", "a.hip", status=1)
    assert work.compile(*BARE, option, "-fgpu-rdc", "a.hip", WAVECC_LLVM=HOME.packages) == ""


def test_such_an_option_is_refused_if_no_other_clang_may_step_in(work, clang):
    argv = (*BARE, "--gpu-lds=table", "a.hip")
    said = work.compile(*argv, WAVECC_LLVM=clang.parents[1], status=1)
    assert "has no libLLVM" in said and "or unset that" in said
    assert "'wavetool setup' installs one" in work.compile(*argv, WAVECC_HOME="none", status=1)
    assert work.compile(*BARE, "a.hip", WAVECC_HOME="none") == ""


def test_the_tools_say_whose_code_they_judge(work, clang):
    argv = ("--", *BARE, "--offload-arch=gfx90a", "a.hip")
    explained = work.run("wavetool", "explain", "--budget=0", *argv)
    assert "'wavetool explain' needs a libLLVM" in explained.stderr
    assert "a.hip:3: kernel on gfx90a" in explained.stdout
    compared = work.json("compare", *argv)
    assert (compared["same"], compared["against"]) == (True, [str(clang)])
    assert compared["files"][0]["not_compared"] == []


def test_a_newer_clang_without_its_library_is_used_too(work):
    sdks.add_clang_alone(work, sdks.lay_out(work, "vendor", 6), 22)
    journal = work.same_as_clang("--offload-arch=gfx90a", *BARE, "a.hip")
    assert journal.where("plain clang", why="no_libllvm")


@pytest.mark.long
def test_debians_libllvm_is_found_beside_its_root(work):
    root = work / "usr/lib/llvm-22"
    sdks.add_clang_alone(work, work / "usr", 22).parents[1].rename(root)
    (root.parent / "x86_64-linux-gnu").symlink_to(f"{HOME.packages}/lib")
    libllvm = work.json("doctor", WAVECC_LLVM=root)["libllvm"]
    assert libllvm == f"{root}/../x86_64-linux-gnu/libLLVM.so.22.1"


def test_a_clang_before_17_is_passed_over_with_a_word(work):
    clang = sdks.add_clang_alone(work, sdks.lay_out(work, "vendor", 6), 19)
    (resources := clang.parents[1] / "lib/clang").unlink()
    (resources / "16.0.0").mkdir(parents=True)
    assert "cannot drive the SDK's own clang" in work.compile(*BARE, "a.hip")


@pytest.mark.promise
def test_a_change_in_a_library_of_that_clang_is_a_miss(work, clang):
    libraries, name = work.environ["LD_LIBRARY_PATH"], "libclang-cpp.so.19.1"
    work.environ["LD_LIBRARY_PATH"] = f"{work.folder}:{libraries}"
    (work / "changed").write_bytes((libraries / name).read_bytes() + b"more")
    hits = []
    for library in (libraries / name, libraries / name, work / "changed"):
        (work / name).unlink(missing_ok=True)
        (work / name).symlink_to(library)
        work.compile(*BARE, "a.hip")
        hits.append(bool(work.journal.hits()))
    assert hits[1:] == [True, False]


@pytest.mark.promise
def test_a_macro_that_clang_itself_deprecates_still_warns(work):
    """clang 20 and 21 have this pragma among their predefined macros."""
    work.environ["ROCM_PATH"] = small_sdk.install(work / "sdk")
    flags = (small_sdk.FLAG, "-DOLD=1", "-UNONE\n#pragma clang deprecated(OLD)")
    flags += ("--offload-arch=gfx1100",)
    work.compile(*flags, work.write("a.hip", KERNEL))
    assert not work.journal.where("precompiled header", "unused")
    assert work.journal.where("precompiled header", "used")
    said = work.compile(*flags, work.write("a.hip", KERNEL + "int old = OLD;"))
    assert "'OLD' has been marked as deprecated" in said and "wavecc-stub" not in said

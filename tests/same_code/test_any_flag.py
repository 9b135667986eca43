"""Any flag gives clang's result, and most leave our back end at work."""

import random

import flag_trials
import pytest
from differential import small_sdk
from harness import BARE, CASES, RUNTIME, hooked

from wavecc.compare import comparison

pytestmark = pytest.mark.promise

SECTIONS = ("-ffunction-sections", "-fdata-sections")
OF_COMPOSABLE_KERNEL = ("-mllvm", "--lsr-drop-solution=1", "-mllvm", "-enable-post-misched=0")


@pytest.fixture(scope="module")
def sdk(tmp_path_factory):
    return small_sdk.install(tmp_path_factory.mktemp("sdk"))


def drawn(trial, candidates, rng, count):
    """Returns so many, which clang's driver accepts together."""
    flags = []
    while count:
        if trial.is_accepted(*flags, *(more := rng.choice(candidates))):
            flags, count = [*flags, *more], count - 1
    return flags


@pytest.mark.parametrize("seed", range(8))
def test_a_draw_of_clangs_options(work, sdk, seed):
    trial = flag_trials.Trial(work, sdk)
    candidates = [[word] for word in flag_trials.options_of("driver") if word.startswith("-f")]
    assert trial.differences(*drawn(trial, candidates, random.Random(seed), 4)) == []


@pytest.mark.parametrize("seed", range(4))
def test_a_draw_of_llvms_options(work, sdk, seed):
    switches = random.Random(seed).sample(flag_trials.llvm_switches(), 12)
    trial = flag_trials.Trial(work, sdk, is_split=True)
    assert trial.differences(*(f"-mllvm={switch}" for switch in switches)) == []


@pytest.mark.light
def test_an_option_of_llvms_that_clang_overrules(work):
    twins = (
        f"static __device__ __noinline__ int f{n}(int x) {{ return x * x; }}\n" for n in (1, 2)
    )
    kernel = "__global__ void k(int *x) { *x = f1(x[1]) + f2(x[2]); }"
    work.write("a.hip", RUNTIME + "".join(twins) + kernel)
    work.same_as_clang("--offload-arch=gfx90a", "-mllvm", "-enable-merge-functions", "a.hip")


@pytest.mark.parametrize("option", ["-fsyntax-only", "-cl-fast-relaxed-math"])
def test_an_option_of_cc1_that_overrules_the_drivers(work, sdk, option):
    assert flag_trials.Trial(work, sdk).differences("-Xclang", option) == []


@pytest.mark.parametrize(
    "flags",
    [
        OF_COMPOSABLE_KERNEL,
        (*SECTIONS, "-ffast-math"),
        (*SECTIONS, "-g"),
        ("-g", "-gz", "-Wa,--noexecstack,--fatal-warnings"),
        ("-gsplit-dwarf", "-ffp-contract=fast"),
    ],
    ids=" ".join,
)
def test_units_under_a_flag_of_the_code_generator(work, sdk, flags):
    trial = flag_trials.Trial(work, sdk, is_split=True)
    assert trial.differences(*flags) == []
    first, second = trial.journals
    assert [count for _, count in first.units_reused()] == [3]
    assert second.hits() == ["gfx90a", "host"]


@pytest.mark.parametrize(
    "flags",
    [
        ("-Rpass=inline|unroll", "-Rpass-missed=.", "-Rpass-analysis=kernel-resource-usage"),
        ("-Rpass=inline", "-g", "-w"),
        ("-Rpass-analysis=kernel-resource-usage", *SECTIONS),
        ("-mllvm", "-enable-ipra"),
    ],
    ids=" ".join,
)
def test_a_file_stays_whole_where_all_of_it_counts(work, sdk, flags):
    trial = flag_trials.Trial(work, sdk, is_split=True)
    assert trial.differences(*flags) == []
    assert [count for _, count in trial.journals[0].units_reused()] == [1]


def test_remarks_cost_no_second_back_end(work):
    argv = (*BARE, "-Rpass=inline", "-Rpass-analysis=kernel-resource-usage", "a.hip")
    work.write("a.hip", '#include "bare.h"\n__global__ void k(unsigned *x) { touch(x, 4, 2); }')
    said = work.compile(*argv)
    assert "inlined into" in said
    assert "VGPRs: " in said
    assert not any(
        "-emit-obj" in argv for argv in work.journal.where(target="gfx90a").column("argv")
    )
    assert said == work.compile(*argv, WAVECC_PASSTHROUGH=1)


def test_clang_generates_only_the_units_that_an_edit_has_changed(cold):
    def generated(step):
        kernels = (f"__global__ void k{n}(unsigned *x) {{ *x += {n}; }}\n" for n in (1, 2, step))
        cold.write("a.hip", '#include "bare.h"\n' + "".join(kernels))
        argv = (*BARE, "--offload-arch=gfx90a", "-g", *SECTIONS, "-cuid=test", "-c", "a.hip")
        cold.run("wavecc", *argv, "-o", "clang.o", WAVECC_PASSTHROUGH=1)
        journal = cold.journal_of(*hooked("wavecc", flag_trials.ALWAYS_SPLIT), *argv)
        verdicts = comparison.compare(*((cold / name).read_bytes() for name in ("a.o", "clang.o")))
        assert [verdict for verdict in verdicts if verdict.differences] == []
        return len(journal.where("code generation by clang"))

    assert [generated(3), generated(4)] == [3, 1]


@pytest.mark.light
@pytest.mark.parametrize(
    "flags", [SECTIONS, OF_COMPOSABLE_KERNEL, ("-Rpass=inline",)], ids=" ".join
)
def test_an_overflow_of_lds_is_explained(work, flags):
    source = CASES / "lds_overflow.hip"
    explained = work.compile(source, status=1).splitlines()
    assert len(explained) > 1
    assert set(explained) <= set(work.compile(source, *flags, status=1).splitlines())


@pytest.mark.light
@pytest.mark.parametrize("flag", ["-Rpass=inline", "-gsplit-dwarf"])
def test_an_overflow_is_explained_also_where_lld_links_alone(work, flag):
    work.compile(CASES / "lds_overflow.hip", "-fgpu-rdc", "-fPIC")
    link = ("--offload-arch=gfx90a", "-fgpu-rdc", "-shared", "out.o", "-g", flag)
    assert "49152 bytes: 'by_row" in work.run("wavecc", *link, status=1).stderr
    assert not (work / "a.out").exists()


@pytest.mark.light
@pytest.mark.parametrize("is_relocatable", [False, True])
def test_settings_and_the_simulator_work_under_such_flags(work, is_relocatable):
    work.write("s.toml", 'format = 1\n[[kernel]]\nmatch = "k"\ninline = 0\n')
    body = '__global__ void k(unsigned *x) { *x = 39; }\nint main() { run("k", k); }'
    work.write("a.hip", f"#include <hip/hip_runtime.h>\n{body}")
    flags = [
        "-g",
        "-gz",
        *SECTIONS,
        *OF_COMPOSABLE_KERNEL,
        "-Rpass=unroll",
        "--gpu-settings=s.toml",
    ]
    flags += ["-fgpu-rdc"] if is_relocatable else []
    work.run("wavecc", "--offload-arch=gfx90a", "--gpu-simulate", *flags, "a.hip")
    assert work.run("prlimit", "--data=unlimited", "./a.out").stdout == "k 39 0\n"


@pytest.mark.light
@pytest.mark.parametrize(
    ("option", "is_ours"), [("-enable-post-misched=0", True), ("-emulated-tls", False)]
)
def test_a_device_link_leaves_lld_its_own_options(work, option, is_ours):
    work.compile(CASES / "unroll_lds.hip", "-fgpu-rdc", "-fPIC")
    link = ("--offload-arch=gfx90a", "-fgpu-rdc", *SECTIONS, "-shared", "out.o", "-o", "out.so")
    journal = work.journal_of("wavecc", *link, "-Xoffload-linker", f"-plugin-opt={option}")
    assert ("lld alone" not in journal.column("step")) == is_ours

"""Other LLVMs and other SDKs, and the choice among them."""

import re
import sys

import pytest
import sdks
from harness import BARE, CASES, CORPUS, HOME, KERNEL, ROOT, llvm_tool, long

from wavecc.settings import knobs

SMALL = '#include "bare.h"\n__global__ void kernel(int *x) { *x = 1; }\n'
RELOCATABLE = ("wavecc", "--offload-arch=gfx90a", "-fgpu-rdc")
REJECTED = "#if !__has_builtin(__builtin_of_tomorrow) && !defined(OWN)\n#error too new\n#endif\n"


@pytest.fixture
def newer(work):
    """LLVM 23 with HIP 7.2, where all tests find the same verdict and precompiled headers."""
    work.environ |= {"WAVECC_LLVM": sdks.LLVMS[23], "ROCM_PATH": sdks.TOOLS / "sdk-7"}
    return work


@pytest.mark.parametrize(
    ("layout", "hip", "llvm"),
    [
        ("Debian", 7, 22),
        ("vendor", 7, 23),
        ("pip", 6, 22),
        *(long(each, 6, 22) for each in ("vendor", "Debian", "conda")),
        *(long(each, 7, 22) for each in ("vendor", "conda", "pip")),
    ],
)
def test_tested_pairs(work, layout, hip, llvm):
    root = sdks.lay_out(work, layout, hip, llvm if layout == "vendor" else None)
    work.write("a.hip", f"{KERNEL}static_assert(HIP_VERSION_MAJOR == {hip});")
    argv = ("wavecc", "-v", "--offload-arch=gfx90a", "-fPIC", "-shared", "a.hip")
    said = work.run(*argv, WAVECC_JOURNAL=work.new_journal()).stderr
    assert f"clang version {llvm}." in said
    assert work.journal.units_reused()
    assert not work.journal.where("plain clang")
    assert "warning" not in said
    assert f"-mlink-builtin-bitcode {root}/" in said
    linked = work.run("readelf", "-d", "a.out").stdout
    assert f"[libamdhip64.so.{hip}]" in linked
    assert re.search(rf"path: \[{re.escape(str(root))}/lib[^:]*\]", linked)


@pytest.mark.promise
@pytest.mark.parametrize(
    "flags",
    [
        "--offload-arch=gfx90a -O3 -ffast-math",
        "--offload-arch=gfx1100 -O3",
        "--offload-arch=gfx942 -O2 -g",
        "--offload-arch=gfx1201 -O0",
        "--offload-arch=gfx950 -Os",
    ],
)
def test_llvm_23_gives_its_clangs_code(newer, flags):
    names = ("arithmetic", "calls", "waves")
    text = "".join((CORPUS / f"{name}.hip").read_text() for name in names)
    newer.write("a.hip", f"{text}#include <hip/hip_bf16.h>\n")
    (result,) = newer.json("compare", "--", *flags.split(), "a.hip")["files"]
    assert result["plain_clang"] == {}
    assert result["identical"] or "-g" in flags  # that lacks the headers' `using` declarations


@pytest.mark.promise
def test_our_passes_under_llvm_23(newer):
    report = newer.json("selftest", "--simulate", "--offload-arch=gfx1100")
    assert report["versions"]["libllvm"].startswith("23.")
    assert len(report["runs"]) == len(knobs.PROFILES) + 5


@pytest.mark.promise
def test_tuning_and_the_device_link_under_llvm_23(newer):
    newer.write("a.hip", SMALL.replace("*x = 1", "__device__ int f(int *); *x = f(x)"))
    newer.write("f.hip", "__attribute__((device)) int f(int *x) { return x[*x] / x[1]; }")
    argv = (
        "wavecc",
        *BARE,
        "--offload-arch=gfx90a",
        "-fgpu-rdc",
        "-fPIC",
        "-shared",
        "-o",
        "out.o",
    )
    for flag in ("-O3", "-g"):  # the lld of 22, which serves here, cannot read this bitcode
        newer.run(*argv, "--gpu-max-threads-per-block=64", flag, "a.hip", "f.hip")
        assert (newer.kernels("max_threads"), newer.callers()) == ({"kernel": 64}, set())
    made = []
    for passes_through in (0, 1):
        flags = ("-fPIC", "-c", CORPUS / "arithmetic.hip")
        journal = newer.journal_of(*RELOCATABLE, *flags, WAVECC_PASSTHROUGH=passes_through)
        assert bool(journal.where("plain clang")) == passes_through
        newer.run(*RELOCATABLE, "-shared", "arithmetic.o", "-o", "out.o")
        made.append(newer.instructions())
    assert made[0] == made[1]


def test_a_processor_that_only_the_llvm_knows(newer):
    newer.write("a.hip", SMALL)
    flags = (*BARE, "a.hip", "-Xarch_gfx1170", "--gpu-max-threads-per-block=64")
    newer.compile(*flags, targets="gfx1170,gfx90a")
    assert newer.journal.where("back end", "done", target="gfx1170")
    assert set(newer.payloads()) == {"gfx1170", "gfx90a"}
    assert "gfx1170 has no xnack" in newer.compile("a.hip", targets="gfx1170:xnack+", status=1)
    assert "does not know" in newer.compile("a.hip", targets="gfx1199", status=1)


@pytest.mark.parametrize(
    ("argv", "verdict"),
    [
        pytest.param(["differ"], "does not give its clang's code", marks=pytest.mark.promise),
        long([], "chosen"),
    ],
)
def test_an_untested_llvm_gets_its_chance_if_we_give_its_code(newer, argv, verdict):
    script = """import os, sys
from wavecc.backend import CodegenOptions
from wavecc.driver import toolchain_choice
from wavecc.toolchain import llvm_install

real = llvm_install.version_of(23)
llvm_install.version_of, llvm_install.TESTED = lambda _: real, {}
if sys.argv[1:]:
    CodegenOptions.first_pipeline = "default<O1>"
print(toolchain_choice.choose(os.environ).looks[0].verdict)"""
    assert verdict in newer.run(sys.executable, "-c", script, *argv, WAVECC_CACHE_DIR="own").stdout


def test_a_named_llvm_that_fails_is_passed_over_with_a_word(work):
    work.write("a.hip", SMALL)
    said = work.compile("-v", *BARE, "a.hip", WAVECC_LLVM=sdks.LLVMS[23])
    assert "the LLVM in WAVECC_LLVM fails with this SDK" in said
    assert "clang version 22." in said


@pytest.mark.long
def test_the_sdks_own_compiler_takes_over_after_an_upgrade_in_place(work):
    root = sdks.lay_out(work, "vendor", 6)
    # Linked statically, as the vendor's is, and the only one to accept the new headers.
    flags = "--target=x86_64-linux-gnu -DOWN -D__AMDGCN_WAVEFRONT_SIZE=64"
    script = f'#!/bin/sh\necho "$@" > called\nexec {llvm_tool("clang")} {flags} "$@"\n'
    work.write("rocm/lib/llvm/bin/clang", script).chmod(0o755)
    work.write("a.cu", SMALL)
    assert work.compile(*BARE, "a.cu") == ""
    assert work.compile(*BARE, "a.cu", WAVECC_PASSTHROUGH="sdk") == ""
    assert "-O3" in (work / "called").read_text()
    assert "-x hip a.cu" in (work / "called").read_text()

    header = root / "include/hip/hip_runtime.h"
    header.write_text(REJECTED + header.read_text())
    work.write("a.cu", KERNEL)
    (line,) = work.compile("a.cu", "-fgpu-inline-threshold=9").splitlines()
    assert "so the SDK's own compiler does the work" in line
    assert work.kernels("target") == {"kernel": "gfx90a"}
    assert work.run("wavec++", "-print-libgcc-file-name").stderr == ""
    assert work.compile("-Wno-toolchain-fallback", *BARE, work.write("b.hip", SMALL)) == ""
    for option in ("--gpu-lds=auto", "--gpu-simulate", "--gpu-arch=MI300X", "--offload-id=gfx942"):
        assert "an option that only wavecc has" in work.compile("a.cu", option, status=1)
    assert "can be read only once" in work.compile("-x", "hip", "-", status=1)
    report = work.json("doctor")
    assert report["device_libs"] == f"{root}/amdgcn/bitcode"
    looked = [each for each in report["looked"] if each["part"] == "LLVM"]
    assert "no lib/libLLVM.so" in looked[0]["verdict"]
    assert re.search("LLVM 22, which fails: .* too new", looked[1]["verdict"])

    work.write("rocm/bin/hipcc", '#!/bin/sh\necho "$ROCM_PATH" "$@"\n').chmod(0o755)
    said = work.run(
        "wavecc", "-c", "--offload-jobs=2", "a.cu", HIPCC_COMPILE_FLAGS_APPEND="-DA"
    ).stdout
    assert said == f"{root} -c a.cu -DA\n"
    work.run("wavetool", "shims", "--force", "rocm/bin")
    work.compile(*BARE, "b.hip")


@pytest.mark.light
def test_a_libllvm_that_will_not_load_gets_a_warning(work):
    work.write("a.hip", SMALL)
    script = """import ctypes
from wavecc import entry

real = ctypes.CDLL
ctypes.CDLL = lambda path, **rest: real("gone.so" if "libLLVM" in str(path) else path, **rest)
entry.run("wavecc")"""
    flags = ("--offload-arch=gfx90a,gfx1100", *BARE, "-c", "a.hip", "-o", "out.o")
    (line,) = work.run(sys.executable, "-c", script, *flags, WAVECC_CACHE="off").stderr.splitlines()
    assert re.search("cannot load libLLVM: gone.so.*plain clang.*-Wtoolchain-fallback", line)
    assert set(work.payloads()) == {"gfx90a", "gfx1100"}


def test_a_verdict_holds_only_in_its_environment(work):
    sdks.lay_out(work, "vendor", 6)
    work.write("rocm/bin/hipcc", "#!/bin/sh\n").chmod(0o755)
    work.write("old/cmath", "#error old\n")
    work.write("a.hip", SMALL)
    assert "toolchain-fallback" in work.compile(*BARE, "a.hip", CPATH=work / "old")
    assert work.compile(*BARE, "a.hip") == ""


@pytest.mark.light
def test_headers_of_another_sdk_get_a_warning(work):
    other, own = sdks.TOOLS / "sdk-7/include", f"{HOME.sdk}/include"
    work.write("a.hip", SMALL)
    for flags in ([f"-I{other}"], ["-isystem", other], [f"--include-directory={other}"]):
        assert "HIP 7.2" in work.compile("-###", *flags, *BARE, "a.hip")
        assert "foreign" not in work.compile("-###", f"-I{own}", *flags, *BARE, "a.hip")
    assert "(from CPATH)" in work.compile("-###", *BARE, "a.hip", CPATH=f":none:{other}")
    work.compile("-Werror=foreign-headers", *BARE, "a.hip", CPLUS_INCLUDE_PATH=other, status=1)


@pytest.mark.long
def test_doctor_and_setup_tell_of_variables_that_get_in_the_way(work):
    variables = {"CPATH": sdks.TOOLS / "sdk-7/include", "WAVECC_PASSTHROUGH": "sdk"}
    for command in ("doctor", "setup"):
        said = work.run("wavetool", command, status=1, **variables).stdout
        assert ("(from CPATH)" in said, "WAVECC_PASSTHROUGH" in said) == (True, True)


@pytest.mark.long
@pytest.mark.parametrize("header", ["hip_fp16.h", "hip_bf16.h"])
def test_an_sdk_with_one_rejected_header_goes_to_its_own_compiler(work, header):
    path = sdks.lay_out(work, "vendor", 6) / "include/hip" / header
    path.write_text(REJECTED + path.read_text())
    work.write("rocm/bin/hipcc", "#!/bin/sh\n").chmod(0o755)
    assert "toolchain-fallback" in work.compile(*BARE, work.write("a.hip", SMALL))
    assert "nothing of wavecc's to test" in work.run("wavetool", "selftest", status=2).stderr


def test_a_clang_that_always_crashes_is_passed_over(work):
    work.write("llvm/bin/clang", "#!/bin/sh\nkill -ILL $$\n").chmod(0o755)
    (work / "llvm/lib").symlink_to(f"{HOME.packages}/lib")
    said = work.compile(*BARE, work.write("a.hip", SMALL), WAVECC_LLVM=work / "llvm")
    assert "the LLVM in WAVECC_LLVM fails with this SDK" in said


@pytest.mark.long
def test_a_system_llvm_and_sdk_need_no_home(work):
    sdks.lay_out(work, "vendor", 6, 22)
    work.write("a.hip", SMALL)
    variables = {"HOME": "/proc/none", "WAVECC_HOME": None, "WAVECC_CACHE_DIR": None}
    work.compile(*BARE, "a.hip", **variables)
    assert work.journal.where("back end", "done")
    no_second_probe = """import os
from wavecc.driver import toolchain_choice, toolchain_probe
del toolchain_probe._try
toolchain_choice.choose(os.environ)"""
    work.run(sys.executable, "-c", no_second_probe, **variables)


def test_loops_over_lds_stay_rolled_under_llvm_23(newer):
    light = ("-nogpuinc", f"-isystem{ROOT}/tests/inputs/light")
    newer.compile(*light, CASES / "unroll_lds.hip", "--gpu-threshold=unroll-runtime-local=0")
    assert newer.count("ds_read") == {"plain": 1, "unrolled": 1}

"""hipcc's habits, the shims, and the commands that builds really send."""

import os
import re
import shlex

import pytest
from harness import BARE, HOME, KERNEL, PROGRAM

from wavecc.errors import WaveccError
from wavecc.request import WAVECC, WAVECXX, parsing

TARGET = "--offload-arch=gfx90a"
SMALL = '#include "bare.h"\n__global__ void kernel(int *x) { *x = 1; }\n'


def parse(line, mode=WAVECC, **environ):
    return parsing.parse(mode, shlex.split(line), environ)


def words(asked):
    return [word for each in asked.arguments for word in each.words]


@pytest.mark.parametrize(
    ("line", "variable", "languages"),
    [
        ("a.cpp b.cu c.hip d.c e.o f.C", "", "hip hip hip c none hip"),
        ("a.cpp b.cu c.hip", "0", "c++ none hip"),
        ("a.cc -fopenmp-targets=amdgcn-amd-amdhsa b.cc c.cu", "", "hip c++ hip"),
        ("a.cpp -x c++ b.cu", "", "hip c++"),
    ],
)
def test_suffixes(line, variable, languages):
    asked = parse(line, HIP_COMPILE_CXX_AS_HIP=variable)
    assert [each.language for each in asked.inputs] == languages.split()


def test_appended_flags_go_last_and_only_to_their_step():
    variables = {
        "HIPCC_COMPILE_FLAGS_APPEND": "-DA='b c' --offload-arch=gfx942",
        "HIPCC_LINK_FLAGS_APPEND": "-lm",
    }
    compiling = parse(f"{TARGET} -c a.hip", **variables)
    assert words(compiling)[-2:] == ["-DA=b c", "--offload-arch=gfx942"]
    assert [*map(str, compiling.targets)] == ["gfx90a", "gfx942"]
    assert words(parse("a.o", **variables)) == ["a.o", "-lm"]
    assert words(parse("a.c", **variables))[-2:] == ["--offload-arch=gfx942", "-lm"]
    assert words(parse("a.o", WAVECXX, **variables)) == ["a.o"]


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"HIPCC_COMPILE_FLAGS_APPEND": "-DA='"}, "cannot split HIPCC_COMPILE_FLAGS_APPEND"),
        ({"HIPCC_VERBOSE": "yes"}, "HIPCC_VERBOSE must be a number"),
        ({"HIP_PLATFORM": "nvidia"}, "HIP_PLATFORM is 'nvidia'"),
    ],
)
def test_bad_variables(variables, cause):
    with pytest.raises(WaveccError, match=cause):
        parse("-c a.hip", **variables)


def test_the_cpu_in_a_list_of_agents_is_no_target():
    assert [*map(str, parse("a.hip", HCC_AMDGPU_TARGET="gfx000\ngfx942\n").targets)] == ["gfx942"]


def test_its_own_flags(work):
    work.write("a.cu", SMALL)
    old = ("-use-staticlib", "--hipcc-func-supp", "--amdhsa-code-object-version=5")
    assert work.run("wavecc", *BARE, TARGET, *old, "--genco", "a.cu", "-o", "a.co").stderr == ""
    (image,) = work.json("report", "a.co")["kernels"]
    assert (image["target"], image["name"]) == ("gfx90a", "kernel(int*)")
    said = work.compile(*BARE, "a.cu", "--hipcc-no-func-supp", "--hipcc-odd", old[-1], "-###")
    assert '"-amdgpu-function-calls=false"' in said
    assert '"-mcode-object-version=5"' in said
    assert "'--hipcc-odd' is no option of hipcc's" in said


def test_what_it_says_of_itself(work):
    version = work.run("wavecc", "--short-version").stdout
    assert work.run("wavecc", "--version").stdout.startswith(f"HIP version: {version}")
    assert "--help" in work.run("wavecc").stdout
    work.write("a.cpp", "#include <hip/hip_runtime_api.h>\nint main() { (void)hipFree(0); }")
    flags = shlex.split(work.run("wavecc", "--cxxflags", "--ldflags").stdout)
    work.run("g++", "a.cpp", *flags)
    work.run("./a.out")
    said = work.run("wavecc", TARGET, "-###", "a.cpp", HIPCC_VERBOSE=7).stdout
    assert f"ROCM_PATH={HOME.sdk}\n" in said
    assert f"hipcc-args: {TARGET} '-###' a.cpp\nhipcc-cmd: " in said


def test_dependencies_alone_are_one_list(work):
    work.write("a.cu", SMALL)
    work.run("wavecc", *BARE, "--offload-arch=gfx90a,gfx942", "-M", "a.cu", "-o", "a.d")
    assert (work / "a.d").read_text().startswith("a.o: a.cu")


def test_host_code_can_convert_bfloat16(work):
    work.write("a.c", "int main(int n, char **v) { volatile __bf16 x = n * 3.f; return x; }")
    work.run("wavecc", "a.c")
    work.run("./a.out", status=3)


def test_shims(work):
    work.write("re.py", "raise SystemExit('the build has a module of this name')")
    for _ in range(2):
        work.run("wavetool", "shims", "my shims")
    work.write("a.cpp", SMALL)
    work.write("Makefile", f"a.o: a.cpp\n\thipcc {shlex.join(BARE)} {TARGET} -c $<\n")
    work.run("make", PATH=f"{work / 'my shims'}:/usr/bin:/bin")
    assert "gfx90a" in work.payloads("a.o")

    def ask(*flags):
        return work.run("my shims/hipconfig", *flags).stdout

    assert [*map(ask, ("--platform", "--compiler", "--runtime"))] == ["amd", "clang", "rocclr"]
    assert ask("--rocmpath") == ask("-R") == ask("--path") == str(work / "my shims")
    assert ask("-l") == str(work / "my shims/llvm/bin")
    assert ask("--version", "-n") == work.run("wavecc", "--short-version").stdout
    assert "HIP_PLATFORM       :amd\n" in ask()


def test_shims_leave_a_real_hipcc_alone(work):
    work.write("bin/hipcc", "the vendor's")
    assert "is no shim" in work.run("wavetool", "shims", "bin", status=2).stderr
    assert [each.read_text() for each in (work / "bin").iterdir()] == ["the vendor's"]
    work.run("wavetool", "shims", "bin", "--force")
    work.run("bin/hipcc", "--short-version")


def test_the_commands_of_pytorchs_extension_builder(work):
    work.write("a.hip", KERNEL + "static_assert(sizeof PYBIND11_COMPILER_TYPE == 5);")
    flags = f"""-DWITH_HIP -DTORCH_EXTENSION_NAME=a -DTORCH_API_INCLUDE_EXTENSION_H
        '-DPYBIND11_COMPILER_TYPE="_gcc"' -isystem {shlex.quote(HOME.sdk)}/include
        -D_GLIBCXX_USE_CXX11_ABI=1 -fPIC -std=c++17 -D__HIP_PLATFORM_AMD__=1 -DUSE_ROCM=1
        -DHIPBLAS_V2 -fPIC -DCUDA_HAS_FP16=1 -D__HIP_NO_HALF_OPERATORS__=1
        -D__HIP_NO_HALF_CONVERSIONS__=1 -DHIP_ENABLE_WARP_SYNC_BUILTINS=1 --offload-arch=gfx90a
        --amdgpu-target=gfx1100 -fno-gpu-rdc -c a.hip -o a.cuda.o"""
    assert not work.journal_of("wavecc", *shlex.split(flags)).where("plain clang")
    work.run("c++", "a.cuda.o", "-shared", f"-L{HOME.sdk}/lib", "-lamdhip64", "-o", "a.so")
    assert set(work.payloads("a.so")) == {"gfx90a", "gfx1100"}


@pytest.mark.parametrize(
    ("flags", "made"),
    [
        ("-S -emit-llvm --cuda-device-only -o a.ll", "a.ll"),
        ("-c --offload-device-only -o a.co", "a.co"),
        ("-c --offload-host-only", "a.o"),
        ("-c --save-temps", "a-hip-amdgcn-amd-amdhsa-gfx90a.s"),
        ("-shared -fPIC -o a.so", "a.so"),
        ("--emit-static-lib -fPIC -o a.a", "a.a"),
        ("--emit-static-lib -fPIC -fgpu-rdc -o a.a", "a.a"),
    ],
)
def test_modes(work, flags, made):
    work.write("a.hip", SMALL)
    work.run("wavecc", *BARE, TARGET, "a.hip", *flags.split())
    assert b"kernel" in (work / made).read_bytes()


def test_standard_input_and_nested_response_files(work):
    work.write("a.hip", SMALL.replace("= 1", "= sizeof(TEXT) / (sizeof(TEXT) == 4)"))
    work.write("in ner", f"""{shlex.join(BARE)} '-DTEXT="a b"' -Werror""")
    work.write("outer", f'{TARGET} "@in ner"')
    work.run("sh", "-c", "wavecc @outer -x hip -c - -o out.o < a.hip")
    assert work.kernels("target") == {"kernel": "gfx90a"}


@pytest.mark.parametrize("source", ["- < a.hip", "<(cat a.hip)"])
def test_every_pass_reads_a_piped_source(work, source):
    work.write("a.hip", f"{SMALL}\n#warning here\n")
    line = f"wavecc {shlex.join(BARE)} --offload-arch=gfx90a,gfx942 -c -o out.o -x hip {source}"
    assert re.search(r"(?m)^(<stdin>|/dev/fd/63):4:2: warning", work.run("bash", "-c", line).stderr)
    assert [work.kernels("target", each) for each in ("gfx90a", "gfx942")] == [
        {"kernel": "gfx90a"},
        {"kernel": "gfx942"},
    ]


def test_standard_input_finds_headers_and_names_files_as_in_clang(work):
    for name, text in {"config.h": "222", "gen/config.h": "111", "mine.h": "5"}.items():
        work.write(name, text)
    work.write("inc/lib.h", '#include "config.h"\n')
    work.write(
        "a.hip", f'{SMALL}\nstatic_assert(116 ==\n#include "mine.h"\n+\n#include <lib.h>\n);'
    )
    line = f"wavecc {shlex.join(BARE)} {TARGET} -Iinc -Igen -MD -MF a.d -c -x hip - < a.hip"
    work.run("sh", "-c", line)
    assert "gfx90a" in work.code_objects("-.o")
    assert "/dev/" not in (work / "a.d").read_text()
    os.mkfifo(work / "pipe.hip")
    assert "is a named pipe" in work.compile("pipe.hip", status=1)


def test_remarks_on_resources_are_clangs_own_text(work):
    work.write("a.hip", SMALL)
    flags = (*BARE, "-Rpass-analysis=kernel-resource-usage", "a.hip")
    said = work.compile(*flags, targets="gfx90a,gfx1100")
    assert said.count("Function Name: _Z6kernelPi") == 2
    assert said == work.compile(*flags, targets="gfx90a,gfx1100", WAVECC_PASSTHROUGH=1)


@pytest.mark.small_sdk
def test_flags_for_the_host_stay_off_the_device(work):
    work.write("a.hip", PROGRAM)
    work.compile("a.hip", "-cuid=same")
    expected = work.payloads()
    flags = """-fstack-protector-strong -fstack-clash-protection -fcf-protection -D_FORTIFY_SOURCE=2
        -march=x86-64-v3 -fopenmp -fno-plt -Wformat -Werror=format-security -mfpmath=sse
        -fzero-call-used-regs=used-gpr -mtls-dialect=gnu2 -mfunction-return=keep -mcmodel=medium
        -fpatchable-function-entry=2 -ftls-model=initial-exec -fveclib=libmvec -mno-red-zone
        -mindirect-branch-cs-prefix -mspeculative-load-hardening -mstackrealign"""
    work.compile("a.hip", "-cuid=same", *flags.split())
    assert not work.journal.where("plain clang")
    assert work.payloads() == expected
    work.write("b.c", "#if !__CET__\n#error\n#endif\n")
    assert work.run("wavecc", TARGET, "-fcf-protection", "a.hip", "b.c").stderr == ""
    assert "endbr64" in work.run("objdump", "--disassemble=main", "a.out").stdout

"""What other people's builds and editors ask of a compiler, and the cures for common failures."""

import json
import re
import shlex
import sys

import pytest
from harness import BARE, BIN, CORPUS, HOME, KERNEL, ROOT, RUNTIME

TARGET = "--offload-arch=gfx90a"
SMALL = '#include "bare.h"\n__global__ void kernel(int *x) { *x = 1; }\n'


def test_the_first_version_is_that_of_what_we_stand_in_for(work):
    assert re.search(r"\d+\.\d+\.\d+", work.run("wavec++", "--version").stdout)[0][:3] == "22."
    assert "wavecc version" in work.run("wavec++", "--version", WAVECC_HOME="no", status=1).stdout


def test_the_shims_stand_for_a_whole_rocm(work):
    for _ in range(2):
        work.run("wavetool", "shims", "my rocm")
    root = work / "my rocm"
    work.environ |= {"ROCM_PATH": root, "PATH": f"{root}/bin:/usr/bin:/bin"}
    folder = work.run("hipconfig", "-hipclangpath").stdout
    assert (folder, work.run("hipconfig", "--R").stdout) == (f"{root}/llvm/bin", str(root))
    work.write("a.hip", SMALL)
    for compiler in (f"{folder}/clang", "amdclang++", root / "bin/hipcc"):
        assert work.journal_of(compiler, *BARE, TARGET, "-c", "a.hip").where("cache")
    work.write("c.c", "int main(void) { int class = 0; return class; }")
    work.run("amdclang", "c.c")
    assert "elf64" in work.run(f"{folder}/llvm-objdump", "-h", "a.o").stdout
    assert (root / "include/hip/hip_runtime.h").exists() and (root / "lib/cmake/hip").exists()


def test_hipconfig_answers_in_the_form_of_the_real_one(work):
    work.run("wavetool", "shims", "rocm")
    version = work.run("rocm/bin/hipconfig", "--version").stdout
    assert re.fullmatch(r"\d+\.\d+\.\d+-\w+", version)
    assert work.run("rocm/bin/hipcc", "--version").stdout.startswith(f"HIP version: {version}\n")
    flags = f" -D__HIP_PLATFORM_HCC__= -D__HIP_PLATFORM_AMD__= -I{HOME.sdk}/include"
    assert work.run("rocm/bin/hipconfig", "-C").stdout == flags
    other = BIN.parent / "sdk-7"  # the root does not stand for this one
    assert work.run("rocm/bin/hipconfig", "-p", ROCM_PATH=other).stdout == str(other)


@pytest.mark.parametrize(
    ("flags", "name"),
    [
        ("--language=hip", "a.cpp"),
        ("-xhip", "a.txt"),
        ("--hipstdpar", "a.cc"),
        ("--hipstdpar -x c++", "a.txt"),
    ],
)
def test_each_way_to_ask_for_hip_gets_the_sdk(work, flags, name):
    argv = ("wavec++", *flags.split(), "--gpu-arch=MI210", "-###", work.write(name, ""))
    said = work.run(*argv).stderr.replace('"', "")
    assert "-target-cpu gfx90a" in said and "__AMDGCN_WAVEFRONT_SIZE=64" in said
    assert f"-rpath {HOME.sdk}/lib" in said.replace("-Xlinker ", "").replace("-rpath,", "-rpath ")


def test_the_shims_make_no_tree_in_a_folder_of_the_users(work):
    work.write("bin/other", "")
    work.run("wavetool", "shims", "bin")
    assert {path.name for path in (work / "bin").iterdir()} == {"other", "hipcc", "hipconfig"}


@pytest.mark.promise
def test_the_shims_replace_their_own_links_and_none_of_the_users(work):
    root = work / "rocm"
    work.run("wavetool", "shims", root, ROCM_PATH=root)  # as a profile would have it already
    (root / "share").unlink()
    (root / "share").symlink_to("mine")
    (root / ".info/version").unlink()
    work.write("rocm/.info/version", "mine")
    work.run("wavetool", "shims", root, ROCM_PATH=BIN.parent / "sdk-7")
    assert (root / "include").readlink() == BIN.parent / "sdk-7/include"
    assert not (root / "lib/libamdhip64.so").is_symlink()
    assert ((root / "share").readlink().name, (root / ".info/version").read_text()) == ("mine",) * 2
    (root / "lib").rename(work / "moved")
    (root / "lib").symlink_to("../moved")
    assert "leads out of" in work.run("wavetool", "shims", root, status=2).stderr


def test_inputs_may_follow_two_dashes(work):
    work.write("-a.hip", SMALL)
    work.run("wavecc", *BARE, TARGET, "-c", "-o", "out.o", "--", "-a.hip")
    assert [*work.payloads()] == ["gfx90a"]


def test_a_file_of_targets_stands_for_the_machines_gpus(work):
    work.environ["ROCM_TARGET_LST"] = work.write("list", "\ufeffgfx000\r\ngfx1100\r\n")
    work.run("wavecc", *BARE, "-c", work.write("a.hip", SMALL), "-o", "out.o")
    assert [*work.payloads()] == ["gfx1100"]
    work.compile(*BARE, "a.hip", targets="gfx000,gfx90a")
    assert [*work.payloads()] == ["gfx90a"]
    work.run("wavetool", "shims", "rocm")
    assert work.run("rocm/bin/rocm_agent_enumerator").stdout == "gfx000\ngfx1100\n"


def test_a_library_links_and_loads_with_the_systems_libstdcxx(work):
    work.write("k.hip", KERNEL + "void launch() { kernel<<<1, 1>>>(nullptr); }")
    work.run("wavecc", TARGET, "-fPIC", "-shared", "k.hip", "-o", "libk.so")
    work.write("m.cpp", "void launch(); int main(int n, char **) { if (n > 5) launch(); }")
    work.run("g++", "m.cpp", "-L.", "-lk", "-Wl,-rpath,.")
    work.run("./a.out")
    work.run("wavecc", TARGET, "-c", "k.hip")
    work.run("wavec++", "m.cpp", "k.o", f"{HOME.sdk}/lib/libamdhip64.so")  # as CMake links it
    work.run("./a.out")
    loading = "from ctypes import CDLL; CDLL('libstdc++.so.6'); CDLL('./libk.so')"
    work.run(sys.executable, "-c", loading)


def test_each_common_failure_has_its_cure(work):
    def note(*argv):
        said = work.run("wavecc", *BARE, "-Qunused-arguments", *argv, status=1).stderr
        return " ".join(re.findall("(?m)^wavecc: note: (.*)", said))

    work.write("use.hip", SMALL.replace("*x = 1", "__device__ int f(); *x = f()"))
    assert "compile and link both with -fgpu-rdc" in note(TARGET, "-c", "use.hip")
    work.run("wavecc", *BARE, TARGET, "-fgpu-rdc", "-c", "use.hip")
    assert note(TARGET, "use.o") == "link with -fgpu-rdc, as that flag has compiled use.o"
    work.run("ar", "rc", "libuse.a", "use.o")
    work.write("main.c", "int main(void) {}")
    assert "link with -fgpu-rdc" in note(TARGET, "main.c", "-L.", "-luse", "-Wl,-u,_Z6kernelPi")
    assert "compile that with -fgpu-rdc too" in note(TARGET, "-fgpu-rdc", "use.o")
    work.write("a.hip", '__attribute__((visibility("hidden"))) int f(); int main() { f(); }')
    assert note(TARGET, "-fuse-ld=lld", "a.hip") == ""
    work.write("a.hip", SMALL)
    option = ("-mllvm", "-amdgpu-coerce-illegal-types=1")
    for flags in (option, ("-famd-opt",), (*option, "-save-temps")):
        assert "only AMD's own compiler has" in note(TARGET, *flags, "-c", "a.hip")
    assert "llvm-spirv" in note("--offload-arch=amdgcnspirv", "-c", "a.hip")
    work.write("a.hip", "int size = __AMDGCN_WAVEFRONT_SIZE__;")
    assert "use warpSize" in note(TARGET, "-c", "a.hip")
    work.write("a.hip", "import part;")
    assert "include a header instead" in note(TARGET, "-std=c++20", "-c", "a.hip")
    work.write("a.hip", "int plain = error;")
    assert note(TARGET, "a.hip", "use.o") == ""


def test_a_gcc_without_headers_is_named(work):
    for name in ("lib/gcc/x86_64-linux-gnu/9/crtbegin.o", "lib/gcc/x86_64-linux-gnu/99/crtbegin.o"):
        work.write(f"root/usr/{name}", "")
    work.write("root/usr/include/c++/9/cmath", "")
    argv = (f"--sysroot={work / 'root'}", work.write("a.hip", KERNEL))
    for flags in ((), ("-save-temps",)):
        said = work.compile(*argv, *flags, status=1)
        assert re.search(r"install libstdc\+\+-99-dev, or pass --gcc-install-dir=.*/9\n", said)
    assert "libstdc++-99" not in work.compile(*argv, "-nostdinc++", status=1)


@pytest.mark.parametrize(
    ("flag", "has_colour"), [("-fcolor-diagnostics", True), ("-fdiagnostics-color=never", False)]
)
def test_our_diagnostics_have_colour_if_clangs_have(work, flag, has_colour):
    said = work.run("wavecc", *BARE, flag, "-c", work.write("a.hip", SMALL)).stderr
    assert ("\x1b[0;1;35mwarning: " in said) == has_colour and "default-offload-arch" in said


@pytest.mark.parametrize(
    ("register", "bound", "warns"), [(131, 1024, 1), (131, 512, 0), (127, 1024, 0)]
)
def test_a_kernel_that_cannot_run_at_its_bound_draws_a_warning(work, register, bound, warns):
    kernel = f"__global__ __attribute__((amdgpu_flat_work_group_size(1, {bound}))) void over()"
    work.write("a.hip", f'#include "bare.h"\n{kernel} {{ asm volatile("" ::: "v{register}"); }}')
    for _ in ("miss", "hit"):
        said = work.compile(*BARE, "-Wno-inline-asm", "a.hip")
        assert said.count("'over()' has 132 VGPRs on gfx90a, so a launch with its bound") == warns


MASKS = """
__global__ void cut(int *x) { unsigned mask = __ballot(*x); *x = __popc(mask); }
__global__ void below(int *x) { *x = __popc(__ballot(*x) & __lanemask_lt()); }
__global__ void full(int *x) { *x = __ballot(*x) == 0xffffffff; }
__global__ void tested(int *x) { auto mask = __ballot(*x); x[1] = mask != 0, *x = __popc(mask); }
__global__ void first(int *x) { if (threadIdx.x < 32) *x = __popc(__ballot(*x)); }
__global__ void lower(int *x) { *x = __popc(__ballot(__lane_id() < 32 && *x)); }
static __device__ __noinline__ int helper(int x) { return __popc(__ballot(x)); }
__global__ __launch_bounds__(32) void helped(int *x) { *x = helper(*x); }
__global__ void whole(int *x) { *x = __popcll(__ballot(*x)) + __all(x[1]); }
__global__ void halves(int *x) { *x = __popc(__ballot(*x) >> (threadIdx.x & 32)); }
__global__ void apart(int *x) { *x = warpSize == 32 ? __popc(__ballot(*x)) : 1; }
__global__ __launch_bounds__(32) void narrow(int *x) { *x = __popc(__ballot(*x)); }
"""


def test_a_mask_that_loses_its_upper_lanes_draws_a_warning_under_wall(work):
    work.write("a.hip", RUNTIME + MASKS + (CORPUS / "waves.hip").read_text())
    assert work.compile("a.hip", targets="gfx90a,gfx1100") == ""
    said = work.compile("-Wall", "-Werror", "a.hip", targets="gfx90a,gfx1100")
    named = "'below', 'cut', 'full' and 1 more"
    assert re.fullmatch(rf"a.hip: warning: in {named} on gfx90a, a mask .* \[-Wwave-mask\]\n", said)
    assert work.compile("-Wall", "-Wno-all", "a.hip") == ""


def test_clangd_reads_a_project_and_keeps_the_users_settings(work):
    work.write("src/own (1).h", "__device__ inline int twice(int x) { return 2 * x; }\n")
    source = (
        f'{RUNTIME}#include "own (1).h"\n__global__ void k(int *x) {{ *x = twice(warpSize); }}\n'
    )
    work.write("src/a.cpp", source + "void launch() { k<<<1, 1>>>(nullptr); }\n")
    work.write("src/b.cu", "__global__ void k(float *x) { *x = sinf(threadIdx.x); }\n")
    commands = {
        "../src/a.cpp": f"{ROOT}/wavecc --gpu-arch=MI300X --gpu-lds=table -Wno-launch-bounds",
        "../src/b.cu": "wavec++ --offload-arch=sm_80 -parallel-jobs=2",
    }
    entries = [
        {"directory": str(work / "build"), "file": name, "arguments": [*shlex.split(x), "-c", name]}
        for name, x in commands.items()
    ]
    work.write("build/compile_commands.json", json.dumps(entries))
    theirs = "CompileFlags:\n  Add: [-DMINE]\n"
    work.write(".clangd", theirs)
    check = (f"{HOME.packages}/bin/clangd", "--check-lines=1", "--log=error")
    work.run(*check, "--check=src/a.cpp", status=3)
    written = []
    for _ in range(2):
        assert work.json("clangd")["sources"] == 2
        written.append((work / ".clangd").read_text())
    assert written[0] == written[1] and written[0].endswith(theirs)
    for name in ("a.cpp", "own (1).h", "b.cu"):
        work.run(*check, f"--check=src/{name}")
    assert "no compile_commands.json" in work.run("wavetool", "clangd", "src", status=2).stderr


@pytest.mark.parametrize("theirs", [None, "# mine\n---\nDiagnostics: {}\n"])
@pytest.mark.long
def test_clangd_reads_headers_that_count_on_their_includer(work, theirs):
    headers = {
        "lane.h": "inline int n = sizeof threadIdx;",
        "api.h": "#include <hip/hip_runtime_api.h>",
    }
    for name, text in {**headers, "a.cpp": KERNEL, "lane.c": "", "flags": "-x hip"}.items():
        work.write(f"project/{name}", text)
    commands = {
        "a.cpp": "/rocm/llvm/bin/clang @flags -Xarch_gfx90a -DX --offload-arch=gfx90a -c a.cpp",
        "lane.c": "gcc -std=gnu11 -c lane.c -DOPEN='",
    }
    entries = [
        {"directory": str(work / "link"), "file": x, "command": commands[x]} for x in commands
    ]
    work.write("project/compile_commands.json", json.dumps(entries))
    (work / "link").symlink_to("project")
    if theirs:
        (work / "project/.clangd").symlink_to(work.write("shared", theirs))
    assert work.json("clangd", "link")["sources"] == 1
    assert (work / "project/.clangd").is_symlink() == bool(theirs)
    for name in ("a.cpp", *headers):
        argv = (f"{HOME.packages}/bin/clangd", "--check-lines=1", "--log=error")
        assert work.run(*argv, f"--check=project/{name}").stderr == ""
    work.write("project/compile_commands.json", json.dumps([entries[0] | {"arguments": [None]}]))
    assert "is no list of" in work.run("wavetool", "clangd", "link", status=2).stderr

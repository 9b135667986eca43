"""Compiling and linking, from outside."""

import re
import shlex
import subprocess

import pytest
from harness import HOME, KERNEL, PROGRAM, ROOT

pytestmark = pytest.mark.light

TARGET = "--offload-arch=gfx90a"
QUICK = ("-D__CLANG_HIP_RUNTIME_WRAPPER_H__", "-nogpulib")  # headers are still precompiled
TWO = ("--offload-arch=gfx90a:xnack+", "--offload-arch=gfx1100")


@pytest.mark.real_headers
def test_one_command_builds_a_program_that_finds_its_runtime(work):
    done = work.run("wavecc", "-O3", *TWO, ROOT / "examples/histogram.hip", "-o", "histogram")
    assert done.stderr == ""
    assert list(work.code_objects("histogram")) == ["gfx1100", "gfx90a:xnack+"]
    assert "GPU" in work.run("./histogram").stdout
    assert list(work.temporary.iterdir()) == []


def test_gcc_links_our_objects(work):
    work.write("a.hip", PROGRAM)
    work.run("wavecc", "-O3", *TWO, "-c", "a.hip")
    work.run("g++", "a.o", f"-L{HOME.sdk}/lib", "-lamdhip64", f"-Wl,-rpath,{HOME.sdk}/lib")
    assert work.run("./a.out").stdout == "started\n"


def test_hip_c_and_objects_in_one_command_with_awkward_names(work):
    work.write("my dir/kérnel one.cu", KERNEL + 'extern "C" int one() { return 1; }\n')
    work.write("two.c", "int two(void) { int class = 2; return class; }\n")
    work.write("main.cpp", 'extern "C" int one(), two(); int main() { return one() + two(); }\n')
    work.run("wavecc", TARGET, "-c", "main.cpp")
    work.run("wavecc", TARGET, "main.o", "my dir/kérnel one.cu", "two.c", "-o", "my dir/$p")
    work.run("./my dir/$p", status=3)


def test_wavecxx_leaves_plain_cxx_alone(work):
    work.write("a.cpp", "#ifdef __HIP__\n#error\n#endif\nint main() {}\n")
    work.run("wavec++", "a.cpp")
    assert "amdhip64" not in work.run("ldd", "a.out").stdout


def test_wavecxx_compiles_hip_on_the_fast_path(work):
    work.write("a.cpp", PROGRAM)
    journal = work.journal_of("wavec++", "-O3", TARGET, "-x", "hip", "a.cpp")
    assert journal.where("back end", "done", source="a.cpp", target="gfx90a")
    assert work.run("./a.out").stdout == "started\n"


@pytest.mark.parametrize(
    "flags",
    [
        "-fgpu-rdc",
        "-fsanitize=address",
        "-fsanitize=undefined",
        "--offload-new-driver",
        "--offload-compress",
        "-flto",
        "-fopenmp -Wall -Wextra -Werror -fstack-protector-strong -march=x86-64-v2 -pipe",
    ],
)
def test_programs_link_and_start_under(work, flags):
    work.write("a.hip", PROGRAM)
    work.run("wavecc", "--offload-arch=gfx90a:xnack+", *flags.split(), "a.hip")
    assert work.run("./a.out", ASAN_OPTIONS="detect_leaks=0").stdout == "started\n"
    assert b"amdgcn-amd-amdhsa--gfx90a:xnack+" in (work / "a.out").read_bytes() or (
        flags == "--offload-compress" and b"CCOB" in (work / "a.out").read_bytes()
    )


def test_the_sanitizer_reaches_the_device(work):
    work.write("a.hip", KERNEL)
    work.run("wavecc", "--offload-arch=gfx90a:xnack+", "-fsanitize=address", "-c", "a.hip")
    (code,) = work.code_objects("a.o").values()
    assert any(symbol.name.startswith("__asan_report") for symbol in code.symbols)


def test_passthrough(work):
    work.write("a.hip", PROGRAM)
    journal = work.journal_of("wavecc", TARGET, "a.hip", WAVECC_PASSTHROUGH=1)
    assert journal.where("plain clang", why="passthrough")
    assert not journal.where("back end")
    assert work.run("./a.out").stdout == "started\n"


def test_the_words_of_verbose_for_the_common_events(cold):
    """Other tests read the journal, so that only this one depends on the wording."""

    def events(*flags):
        argv = ("wavec++", "-v", "-O3", *QUICK, "--offload-arch=gfx1100", "-c", *flags)
        said = cold.run(*argv).stderr
        lines = re.findall(r"(?m)^wavec\+\+: (.*)", said)
        return {re.sub(r"\d+\.\d\d(?= s CPU)|\d+(?= bytes)", "N", line) for line in lines}

    kernels = "".join(f"__global__ void {name}() {{}}\n" for name in ("one", "two"))
    cold.write("a.hip", f'#include "{ROOT}/tests/inputs/programs/bare.h"\n{kernels}')
    cold.write("s.toml", 'format = 1\n[[kernel]]\nmatch = "two"\nunroll = 301\n')
    assert events("a.hip", "--offload-arch=gfx1101") >= {
        "a.hip, host: cache: miss, as the file is new to the cache",
        "a.hip, host: precompile: done, N s CPU",
        "a.hip, host: precompiled header: using clang's HIP wrapper",
        "a.hip, gfx1100: front end: done, N s CPU",
        "a.hip, gfx1101: shared front end of gfx1100: done, N s CPU",
        "a.hip, gfx1101: back end: done, N s CPU",
        "a.hip, gfx1101: cache: 0 of 1 units reused",
        "a.hip, gfx1101: link: done, N s CPU",
        "a.hip: bundle: done, N bytes",
    }
    assert events("a.hip", "--gpu-settings=s.toml") >= {
        "a.hip, host: cache: hit",
        "a.hip, gfx1100: unit 2 of 2: 1 kernel, with unroll=301",
        "a.hip, gfx1100: settings: two: unroll=301",
    }
    assert events("a.hip", "-ftime-trace") >= {
        "a.hip, gfx1100: cache: not used, as -ftime-trace needs a real run",
        "a.hip, gfx1100: precompiled header: not used: -ftime-trace does not work with one",
        "a.hip, gfx1100: plain clang: our back end does not handle -ftime-trace",
    }


def test_assembly_and_preprocessing(work):
    work.write("a.hip", KERNEL)
    assert "s_endpgm" in work.run("wavecc", TARGET, "-S", "a.hip", "-o", "-").stdout
    assert "void kernel(int *x)" in work.run("wavecc", TARGET, "-E", "a.hip").stdout


@pytest.mark.real_headers
def test_the_wave_size_that_old_headers_read(work):
    checks = "#if __HIP_DEVICE_COMPILE__\nstatic_assert(warpSize == SIZE);\n#endif\n"
    work.write("a.hip", KERNEL + checks)
    sizes = ("-Xarch_gfx90a", "-DSIZE=64", "-Xarch_gfx1100", "-DSIZE=32")
    work.run("wavecc", "--offload-arch=gfx90a,gfx1100", *sizes, "-c", "a.hip")


@pytest.mark.parametrize(
    ("flags", "sizes"),
    [
        ("-mwavefrontsize64", "64 64"),
        ("-mwavefrontsize64 -mno-wavefrontsize64", "32 32"),
        ("-Xarch_gfx1100 -mwavefrontsize64", "32 64"),
        ("-Xarch_amdgcn -mwavefrontsize64", "64 64"),
        ("-Xclang=-target-feature -Xclang=+wavefrontsize64", "64 64"),
        ("--config=./wide.cfg", "64 64"),
    ],
)
def test_every_way_to_ask_for_wave64_reaches_that_macro(work, flags, sizes):
    work.write("a.hip", KERNEL)
    work.write("wide.cfg", "-mwavefrontsize64\n")
    argv = ("-###", "--offload-arch=gfx1030,gfx1100", *flags.split(), "-c", "a.hip")
    said = work.run("wavecc", *argv, WAVECC_CACHE="off").stderr
    assert re.findall(r"__AMDGCN_WAVEFRONT_SIZE=(\d+)", said) == [*sizes.split(), "64"]


def test_the_linker_sees_the_real_output(work):
    work.write("a.hip", PROGRAM)
    work.run("wavecc", TARGET, "a.hip", "-o", "app", "-Wl,--dependency-file=link.d")
    assert (work / "link.d").read_text().startswith("app:")


def test_a_dry_run_prints_the_jobs_and_runs_none(cold):
    cold.write("a.hip", KERNEL)
    said = cold.run("wavecc", "-###", *TWO, "a.hip").stderr
    for step in ("precompile", "front end", "back end in libLLVM", "link"):
        assert f"# a.hip, gfx1100: {step}" in said
    assert "# a.hip: bundle hipv4-amdgcn-amd-amdhsa--gfx1100 " in said
    assert "# linker -> a.out" in said
    assert cold.names() == ["a.hip"]
    assert not (cold / "../cache").exists()


@pytest.mark.real_headers
@pytest.mark.parametrize("flags", ["", "-fgpu-rdc", "--gpu-max-threads-per-block=auto", "-g"])
def test_a_dry_run_lists_the_commands_that_a_build_runs(cold, flags):
    def plain(argv):
        """Takes out the variables that are set for it, and what is random in its paths."""
        return re.sub(r"^env \S+ |/wavecc-\w+/|-[0-9a-f]{6}(?=\.)", "", " ".join(argv))

    cold.write("a.hip", "__attribute__((device)) int f(int x) { return x; }")
    argv = ("wavecc", *QUICK, "--offload-arch=gfx90a,gfx1100", *flags.split(), "-c", "a.hip")
    lines = cold.run(*argv, "-###").stderr.splitlines()
    listed = [plain(shlex.split(line)) for line in lines if line.startswith(' "')]
    run = [plain(command) for command in cold.journal_of(*argv).column("argv") if command]
    assert set(run) == set(listed)


def test_a_dry_run_shows_a_shared_front_end_and_a_librarys_header(cold):
    cold.write("a.hip", KERNEL)
    argv = ("wavecc", "-###", "--offload-arch=gfx1100,gfx1101", "-c", "a.hip")
    assert "# a.hip, gfx1101: the front end of gfx1100 serves" in cold.run(*argv).stderr
    assert "serves" not in cold.run(*argv, WAVECC_CACHE="off").stderr
    cold.write("a.hip", "#include <rocprim/rocprim.hpp>\n")
    said = cold.run(*argv).stderr
    assert "# a.hip, gfx1101: rocprim/rocprim.hpp may be precompiled" in said


def test_the_depfile_lists_what_any_pass_read(work):
    work.write("a b.hip", KERNEL + '#ifdef __gfx90a__\n#include "only #1.h"\n#endif\n')
    work.write("only #1.h", "")
    work.write("Makefile", 'a.o:\n\t@echo "first: $<"\n-include a.d\n')
    work.run("wavecc", TARGET, "-MD", "-MP", "-c", "a b.hip", "-o", "a.o")
    assert "hip_runtime.h" in (work / "a.d").read_text()
    assert "wavecc-stub" not in (work / "a.d").read_text()
    work.run("make", "--question", "a.o")
    (work / "only #1.h").unlink()
    assert work.run("make", "a.o").stdout == "first: a b.hip\n"


def test_outputs_that_are_no_plain_files(work):
    work.write("a.hip", KERNEL)
    work.run("wavecc", TARGET, "-c", "a.hip", "-o", "/dev/null")
    argv = ["wavecc", TARGET, "-c", "a.hip", "-o", "-"]
    assert subprocess.check_output(argv, cwd=work.folder, env=work.environ).startswith(b"\x7fELF")
    assert work.names() == ["a.hip"]


def test_closed_standard_streams(work):
    work.write("a.hip", KERNEL + "#warning nobody reads this\n")
    work.run("sh", "-c", f"wavecc {TARGET} -c a.hip <&- >&- 2>&-")
    assert list(work.code_objects("a.o")) == ["gfx90a"]


def test_versions_and_help(work):
    said = work.run("wavecc", "--version").stdout
    assert [line.split()[0] for line in said.splitlines()][:2] == ["HIP", "clang"]
    assert said.splitlines()[-1].startswith("wavecc version ")
    usual = work.run("wavec++", "--help", WAVECC_HOME="absent").stdout
    assert ("--gpu-arch=PRODUCTS" in usual, "--offload-id" in usual) == (True, False)
    hidden = work.run("wavec++", "--help-hidden").stdout
    assert ("--offload-id=IDS" in hidden, "-ffast-math" in hidden) == (True, True)

"""Builds through CMake in which one variable names wavec++."""

import json
import re
import shutil
from pathlib import Path

import pytest
from harness import BARE, BIN, HOME, ROOT, long

TOOLS = BIN.parent  # `make test` installs them
OLD, CURRENT = TOOLS / "cmake-3.25/bin/cmake", TOOLS / "cmake/bin/cmake"
CCACHE = TOOLS / "ccache/bin/ccache"
NINJA = ("-G", "Ninja", f"-DCMAKE_MAKE_PROGRAM={TOOLS}/ninja/bin/ninja")
MAKE = ("-G", "Unix Makefiles")
SOURCE, BUILD = "my project", "my build"


def configure(work, cmake, project, *flags, **variables):
    shutil.copytree(ROOT / "tests/inputs/projects", work / SOURCE, dirs_exist_ok=True)
    return work.run(cmake, "-S", f"{SOURCE}/{project}", "-B", BUILD, *flags, **variables).stdout


def kernels(work):
    rows = work.json("report", f"{BUILD}/app")["kernels"]
    return sorted((each["target"], each["name"].partition("(")[0]) for each in rows)


@pytest.mark.parametrize(
    ("cmake", "generator", "launcher"),
    [(OLD, MAKE, ""), long(CURRENT, NINJA, CCACHE)],
    ids=["3.25", "current"],
)
def test_hip_as_a_language(work, cmake, generator, launcher):
    flags = (
        "-DCMAKE_HIP_COMPILER=wavec++",
        "-DCMAKE_HIP_ARCHITECTURES=gfx90a:xnack+;gfx1100",
        "-DCMAKE_BUILD_TYPE=Release",
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
        f"-DCMAKE_HIP_COMPILER_LAUNCHER={launcher}",
    )
    assert "identification is Clang 22" in configure(work, cmake, "language", *generator, *flags)
    work.run(cmake, "--build", BUILD)
    assert work.run(f"{BUILD}/app").stdout == "started\n"
    targets = ("gfx1100", "gfx90a:xnack+")
    assert kernels(work) == [(each, name) for each in targets for name in ("caller", "plain")]

    commands = json.loads((work / BUILD / "compile_commands.json").read_text())
    assert {Path(x["file"]).stem for x in commands} == {"plain", "callee", "caller"}
    work.run("sh", "-c", f"cd '{commands[0]['directory']}' && {commands[0]['command']}")
    work.run(cmake, "--build", BUILD)

    before = (work / BUILD / "app").read_bytes()
    work.write(f"{SOURCE}/on device.h", "#define VALUE 8\n")
    said = work.run(cmake, "--build", BUILD).stdout
    assert said.count("Building") == 1
    assert (work / BUILD / "app").read_bytes() != before


@pytest.mark.parametrize(
    ("cmake", "generator"), [long(OLD, NINJA), (CURRENT, NINJA)], ids=["3.25", "current"]
)
def test_hip_as_a_package(work, cmake, generator):
    flags = ("-DCMAKE_CXX_COMPILER=wavec++", "-DGPU_TARGETS=gfx90a", "-DCMAKE_BUILD_TYPE=Release")
    configure(work, cmake, "package", *generator, *flags)
    work.run(cmake, "--build", BUILD)
    assert work.run(f"{BUILD}/app").stdout == "started\n"
    assert kernels(work) == [("gfx90a", "plain")]


@pytest.mark.parametrize(("cmake", "compiler"), [(OLD, "amdclang++"), (CURRENT, "hipcc")])
@pytest.mark.long
def test_a_root_of_shims_has_what_projects_ask_of_rocm(work, cmake, compiler):
    root = work / "rocm"
    work.run("wavetool", "shims", root)
    work.environ |= {"ROCM_PATH": root, "PATH": f"{root}/bin:{work.environ['PATH']}"}
    work.environ["HIP_COMPILE_CXX_AS_HIP"] = "0"
    work.environ["HIPCXX"] = work.run("hipconfig", "-l").stdout + "/clang"  # as llama.cpp has it
    work.environ["HIP_PATH"] = work.run("hipconfig", "-R").stdout
    shutil.copytree(ROOT / "tests/inputs/projects", work / "source")
    flags = (f"-DCMAKE_CXX_COMPILER={compiler}", "-DCMAKE_HIP_ARCHITECTURES=gfx90a")
    # FindHIP cannot handle a space in a path.
    said = work.run(cmake, "-S", "source/rocm", "-B", "build", *flags).stdout
    assert re.search(rf"Seen: gfx90a, 0, 6\.\d\.0, {root}/bin/hipcc\n", said)
    assert work.run(cmake, "--build", "build", WAVECC_JOURNAL=work.new_journal()).stderr == ""
    assert work.journal.where("cache")
    assert work.run("build/app").stdout == "started\n"
    assert [row["target"] for row in work.json("report", "build/app")["kernels"]] == ["gfx90a"]


@pytest.mark.parametrize(
    ("cmake", "generator", "compiler"),
    [
        (CURRENT, NINJA, "wavec++"),
        long(OLD, MAKE, "wavec++"),
        long(CURRENT, MAKE, "wavecc"),
        long(OLD, NINJA, "wavecc"),
    ],
)
def test_target_precompile_headers(work, cmake, generator, compiler):
    """For C++20, CMake 4 with Ninja also gives the header to clang's scanner of modules."""
    flags = (f"-DCMAKE_CXX_COMPILER={compiler}", "-DGPU_TARGETS=gfx90a", "-DCMAKE_CXX_STANDARD=20")
    light = f"-nogpuinc -I{ROOT}/tests/inputs/light"
    work.environ["CXXFLAGS"] = f"--start-no-unused-arguments {light} --end-no-unused-arguments"
    work.environ["HCC_AMDGPU_TARGET"] = "gfx90a"
    configure(work, cmake, "precompiled", *generator, *flags)
    work.run(cmake, "--build", BUILD)
    work.run(f"{BUILD}/app", status=7)
    (plain,) = (work / BUILD).glob("CMakeFiles/plain.dir/*.pch")
    assert plain.read_bytes().startswith(b"CPCH") == (compiler == "wavec++")
    assert "Building" not in work.run(cmake, "--build", BUILD).stdout

    before = (work / BUILD / "libdevice.a").read_bytes()
    work.write(f"{SOURCE}/precompiled/value.h", "#define VALUE 8\n")
    work.run(cmake, "--build", BUILD)
    work.run(f"{BUILD}/app", status=8)
    assert (work / BUILD / "libdevice.a").read_bytes() != before


@pytest.mark.parametrize(
    "flags",
    [
        "-Xclang -include-pch -Xclang all.h.pch -Xclang -include -Xclang all.h",
        "-include-pch all.h.pch -include ./all.h",
    ],
)
def test_a_precompiled_header_gives_way_to_its_text_on_every_route(work, flags):
    work.write("all.h", '#include "bare.h"\n')
    work.write("all.h.pch", "CPCH, for C++")
    work.write("a.hip", "__global__ void kernel(int *x) { *x = 1; }")
    argv = ("--offload-arch=gfx90a", *BARE, *flags.split(), "a.hip")
    work.same_as_clang(*argv)
    assert "hipLaunchKernel" in work.run("wavecc", "-E", *argv).stdout
    assert "all.h.pch" not in work.run("wavecc", "-###", "-c", *argv).stderr
    assert work.json("compare", "--", *argv)["files"][0]["plain_clang"] == {}


@pytest.mark.parametrize("beside", ["", "-include other.h"])
def test_a_precompiled_header_without_its_text_is_left_to_clang(work, beside):
    for name in ("all.h", "other.h", "a.hip"):
        work.write(name, "")
    work.run("wavec++", "-x", "c++-header", "all.h", "-o", "all.h.pch")
    said = work.compile(*BARE, "-include-pch", "all.h.pch", *beside.split(), "a.hip", status=1)
    assert "all.h.pch" in said


@pytest.mark.parametrize(
    ("cmake", "project", "flags"),
    [
        (OLD, "package", "-DCMAKE_CXX_COMPILER=wavec++ -DGPU_TARGETS=gfx90a"),
        (CURRENT, "package", "-DCMAKE_CXX_COMPILER=wavec++ -DGPU_TARGETS=gfx90a"),
        (OLD, "language", "-DCMAKE_HIP_COMPILER=wavec++ -DCMAKE_HIP_ARCHITECTURES=gfx90a"),
        (CURRENT, "language", "-DCMAKE_HIP_COMPILER=wavec++ -DCMAKE_HIP_ARCHITECTURES=gfx90a"),
    ],
)
@pytest.mark.long
def test_a_users_rocm_with_amds_own_packages(work, cmake, project, flags):
    """Debian's HIP. Its libraries need a newer glibc than many machines have, so conda's serve."""
    rocm, packages = work / "rocm", Path(HOME.packages)
    shutil.copytree(TOOLS / "sdk-6", rocm, symlinks=True)
    for name in ("amd_comgr", "hsa-runtime64", "hsakmt"):
        shutil.copytree(packages / "lib/cmake" / name, rocm / "lib/cmake" / name)
    for each in (*packages.glob("lib/lib*"), packages / "bin"):
        (rocm / each.relative_to(packages)).symlink_to(each)
    folder = rocm / "lib/x86_64-linux-gnu"
    wanted = (folder / "cmake/hip/hip-targets-release.cmake").read_text()
    for name in {"libamdhip64.so.6", *re.findall(r"libamdhip64\.so[.\d]+", wanted)}:
        (folder / name).symlink_to(packages / "lib/libamdhip64.so")
    # Where the vendor has it. CMake 3.25 looks nowhere else.
    forward = f'include("{folder}/cmake/hip-lang/hip-lang-config.cmake")'
    work.write("rocm/lib/cmake/hip-lang/hip-lang-config.cmake", forward)
    work.environ["ROCM_PATH"] = rocm
    configure(work, cmake, project, *NINJA, "-DCMAKE_BUILD_TYPE=Release", *flags.split())
    assert f"{folder}/libamdhip64.so.6." in (work / BUILD / "build.ninja").read_text()
    work.run(cmake, "--build", BUILD)
    assert work.run(f"{BUILD}/app", LD_LIBRARY_PATH=rocm / "lib").stdout == "started\n"
    assert ("gfx90a", "plain") in kernels(work)


@pytest.mark.long
def test_detection_names_a_target_also_when_its_compile_is_cached(work):
    work.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.21)\nproject(a HIP)\n")
    for _ in range(2):
        work.run(OLD, "--fresh", "-B", BUILD, HIPCXX="wavec++")
        cache = (work / BUILD / "CMakeCache.txt").read_text()
        assert "CMAKE_HIP_ARCHITECTURES:STRING=gfx906" in cache


def test_a_build_with_another_compiler_is_not_given_our_sdk(work):
    lines = ("project(a CXX)", "find_package(hip QUIET)", 'message(STATUS "hip: ${hip_DIR}")')
    work.write("CMakeLists.txt", "\n".join(("cmake_minimum_required(VERSION 3.21)", *lines)))
    said = work.run(OLD, "-B", BUILD, "-DCMAKE_CXX_COMPILER=g++", ROCM_PATH=None).stdout
    assert "hip: " in said
    assert "wavecc" not in said.partition("hip: ")[2].splitlines()[0]


def test_the_shim_as_the_compiler_finds_our_sdk(work):
    work.run("wavetool", "shims", "shims")
    lines = (
        "project(a NONE)",
        "find_package(hip REQUIRED)",
        'message(STATUS "${hip_INCLUDE_DIR}")',
    )
    work.write("CMakeLists.txt", "\n".join(("cmake_minimum_required(VERSION 3.21)", *lines)))
    flag = f"-DCMAKE_CXX_COMPILER={work / 'shims/hipcc'}"
    assert HOME.sdk in work.run(OLD, "-B", BUILD, flag, ROCM_PATH=None).stdout


def test_the_probes_of_rocms_own_packages(work):
    assert (
        f"Found HIP installation: {HOME.sdk}," in work.run("wavec++", "-v", "-print-targets").stderr
    )
    done = work.run(
        "wavec++", "-print-libgcc-file-name", "--rtlib=compiler-rt", "-unwindlib=libgcc"
    )
    assert (done.stderr, Path(done.stdout.strip()).is_file()) == ("", True)
    assert "clang version 22" in work.run("wavec++", "--version").stdout
    work.write("a.hip", "int main() {}")
    said = work.run("wavec++", "-v", "--cuda-host-only", "a.hip").stderr
    assert "#include <...> search starts here" in said
    assert " -dynamic-linker " in said

"""Builds through CMake in which one variable names wavec++."""

import json
import re
import shutil
from pathlib import Path

import pytest
from harness import BIN, HOME, ROOT, long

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

"""`wavetool slim`: the result is smaller, and still links, starts and registers its kernels."""

import random
import shutil

import pytest
import samples
from harness import HOME, ROOT, RUNTIME, Workspace, llvm_tool

from wavecc.binary import Region, device_code, kernels

pytestmark = pytest.mark.light

TARGETS = "--offload-arch=gfx90a:xnack+,gfx90a:xnack-,gfx1030,gfx1100"
FEWER = "--offload-arch=gfx1030,gfx1100"
NAMES = ["one", "two", "three"]
LLD = "-fuse-ld=lld"
MAIN = """#include <cstdio>
void one_throws(), two_throws(), three_throws();
int main() {
  for (auto f : {one_throws, two_throws, three_throws})
    try { f(); } catch (const char *text) { std::puts(text); }
}
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Objects in a folder for each way of compiling, made when a test first asks."""
    folder = tmp_path_factory.mktemp("built")
    work = Workspace(folder, folder / "cache", is_light=True)
    for name in NAMES:
        # The exception needs the unwind tables, which lie just behind the device code.
        code = f'extern "C" __global__ void {name}(int *x) {{ *x = 1; }}\n'
        work.write(f"{name}.hip", RUNTIME + code + f'void {name}_throws() {{ throw "{name}"; }}\n')
    work.write("main.cpp", "#include <initializer_list>\n" + MAIN)
    work.run("g++", "-fPIC", "-c", "main.cpp")
    work.run(
        "gcc", "-shared", "-fPIC", ROOT / "tests/inputs/data/registration_spy.c", "-o", "spy.so"
    )

    def objects(flags=""):
        if not (work / f"o{flags}").exists():
            targets = FEWER if "rdc" in flags else TARGETS  # plain clang takes its time
            work.run("wavecc", targets, "-fPIC", *flags.split(), "-c", *(f"{n}.hip" for n in NAMES))
            work.write(f"o{flags}/.keep", "")
            for name in NAMES:
                (work / f"{name}.o").rename(work / f"o{flags}/{name}.o")
        return [work / f"o{flags}/{name}.o" for name in NAMES]

    objects.main, objects.spy = work / "main.o", work / "spy.so"
    return objects


def slim(work, source, output, keep="gfx1100"):
    before = (work / source).read_bytes()
    work.run("wavetool", "slim", source, "--keep", keep, "-o", output)
    assert (work / source).read_bytes() == before
    assert (work / output).stat().st_size < len(before)


def assert_registers(work, built, program, targets=("gfx1100",)):
    """With the real runtime it must start. The spy then shows what each kernel points to."""
    assert work.run(program).stdout.split() == NAMES
    work.run(program, LD_PRELOAD=built.spy)
    for name in NAMES:
        (unit,) = device_code.units(Region.of_path(str(work / f"registered-{name}")))
        assert tuple(each.target for each in unit.images) == targets
        assert name in [kernel.symbol for kernel in kernels.read(unit.images[0].data)]


@pytest.mark.parametrize("flags", ["", "--offload-compress"])
def test_objects(work, built, flags):
    for name, path in zip(NAMES, built(flags), strict=True):
        slim(work, path, f"{name}.o", keep="MI250X")
    runtime = (f"-L{HOME.sdk}/lib", "-lamdhip64", f"-Wl,-rpath,{HOME.sdk}/lib")
    work.run("g++", built.main, *(f"{name}.o" for name in NAMES), *runtime)
    assert_registers(work, built, "./a.out", ("gfx90a:xnack+", "gfx90a:xnack-"))


@pytest.mark.parametrize("combine", ["ar rcs", "ld -r -o"])
def test_archives_and_partial_links(work, built, combine):
    work.run(*combine.split(), "all", *built())
    slim(work, "all", "slim.a")
    work.run("wavecc", built.main, "slim.a")
    assert_registers(work, built, "./a.out")


@pytest.mark.parametrize("flags", ["-fgpu-rdc", "-fgpu-rdc --offload-new-driver"])
def test_relocatable_objects(work, built, flags):
    for name, path in zip(NAMES, built(flags), strict=True):
        slim(work, path, f"{name}.o")
        assert [e["target"] for e in work.json("inspect", f"{name}.o")["files"][0]["targets"]] == [
            "gfx1100"
        ]
    work.run(
        "wavecc", "--offload-arch=gfx1100", *flags.split(), built.main, *(f"{n}.o" for n in NAMES)
    )
    assert_registers(work, built, "./a.out")


@pytest.mark.parametrize(
    "flags",
    [
        "-Wl,--build-id",
        "-Wl,--build-id=none",
        "-Wl,-z,max-page-size=0x200000,-z,noseparate-code",
        f"{LLD} -Wl,--build-id=none",
        f"{LLD} -Wl,--build-id,-z,pack-relative-relocs",
    ],
)
def test_shared_libraries(work, built, flags):
    work.run("wavecc", "-shared", *flags.split(), *built(), "-o", "fat.so")
    slim(work, "fat.so", "libslim.so")
    assert work.run("readelf", "--all", "libslim.so").stderr == ""
    assert work.run(llvm_tool("llvm-readelf"), "--all", "libslim.so").stderr == ""
    for linker in ("-fuse-ld=bfd", LLD):
        work.run("wavecc", linker, built.main, "-L.", "-lslim", "-Wl,-rpath,$ORIGIN")
        assert_registers(work, built, "./a.out")
    shutil.copy(work / "libslim.so", work / "unstripped.so")
    for strip in ("strip", llvm_tool("llvm-strip")):
        assert work.run(strip, "unstripped.so", "-o", "libslim.so").stderr == ""
        assert_registers(work, built, "./a.out")


@pytest.mark.parametrize("flags", ["-pie", "-no-pie", f"-no-pie {LLD}"])
def test_programs_slimmed_twice(work, built, flags):
    work.run("wavecc", *flags.split(), built.main, *built(), "-o", "fat")
    slim(work, "fat", "less", keep="gfx1030,gfx1100")
    assert_registers(work, built, "./less", ("gfx1030", "gfx1100"))
    slim(work, "less", "least")
    assert_registers(work, built, "./least")
    work.run("strip", "least")
    assert_registers(work, built, "./least")


def test_a_program_of_relocatable_code(work, built):
    work.run("wavecc", FEWER, "-fgpu-rdc", built.main, *built("-fgpu-rdc"), "-o", "fat")
    slim(work, "fat", "slim")
    assert_registers(work, built, "./slim")


@pytest.mark.parametrize(
    ("keep", "kept"),
    [
        ("gfx1100", ["gfx1100"]),
        ("gfx1101", ["gfx11-generic"]),
        ("gfx11-generic gfx908:xnack+", ["gfx11-generic", "gfx908"]),
        ("Radeon RX 9070; gfx90a:xnack-", ["amdgcnspirv", "gfx90a:xnack-"]),
    ],
)
@pytest.mark.parametrize("version", [None, 1, 3])
def test_what_is_kept_is_what_the_devices_would_load(work, keep, kept, version):
    offered = [
        "amdgcnspirv",
        "gfx11-generic",
        "gfx1100",
        "gfx908",
        "gfx90a:xnack+",
        "gfx90a:xnack-",
    ]
    payloads = {samples.entry_id(each): random.Random(each).randbytes(999) for each in offered}
    plain = samples.bundle(payloads)
    (work / "b").write_bytes(samples.compressed(plain, version) if version else plain)
    slim(work, "b", "out", keep)
    (unit,) = device_code.units(Region.of_path(str(work / "out")))
    assert [each.target for each in unit.images] == kept
    assert all(each.data.head(999) == payloads[each.entry_id] for each in unit.images)
    assert (unit.compressed and unit.compressed.version) == version


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        ("a.o --keep gfx942 -o out", "no code for gfx942, only for gfx1030, gfx1100"),
        ("a.o --keep gfx1100 -o ./a.o", "other than the input"),
        ("a.o --keep gfx1100 -o link", "other than the input"),
        ("a.o --keep gfx_1100 -o out", "did you mean gfx1100"),
        ("host.o --keep gfx1100 -o out", "no HIP device code"),
        ("a.o --keep gfx1100 -o absent/out", "unable to open output file"),
    ],
)
def test_refusals(work, built, argv, cause):
    shutil.copy(built()[0], work / "a.o")
    shutil.copy(built.main, work / "host.o")
    (work / "link").symlink_to("a.o")
    assert cause in work.run("wavetool", "slim", *argv.split(), status=2).stderr
    assert work.names() == ["a.o", "host.o", "link"]
    assert (work / "a.o").read_bytes() == built()[0].read_bytes()


def test_the_absent_members_of_a_family_get_no_warning(work):
    (work / "fat").write_bytes(samples.bundle_for("gfx90a", "gfx1030"))
    assert work.run("wavetool", "slim", "fat", "--keep=gfx103X-all", "-o", "slim").stderr == ""
    assert [*work.payloads("slim")] == ["gfx1030"]

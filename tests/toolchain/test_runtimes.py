"""What we write must load in the SDK's runtime, and `inspect` must know what does not."""

import zipfile

import comgr
import pytest
import samples
import sdks
from harness import KERNEL, PROGRAM, RUNTIME

from wavecc.binary import Region, device_code

pytestmark = pytest.mark.promise

DEVICE = "gfx90a:sramecc+:xnack-"
WAVECC = ("wavecc", "--offload-arch=gfx90a")
BY_LLD = "-Xoffload-linker --no-gc-sections"  # it leaves the device link to lld alone
BUFFERED = "-mprintf-kind=buffered"
PRINTING = (
    RUNTIME
    + """
__global__ void first(int *x) { printf("one %d\\n", *x); }
__global__ void second(int *x) { printf("two %d\\n", *x); }
__global__ void silent(int *x) { *x = 3; }
"""
)


@pytest.fixture(scope="session")
def hip_6_1(tmp_path_factory):
    return sdks.pass_for_6(tmp_path_factory.mktemp("hip-6.1"), 1)


@pytest.fixture
def old(work, hip_6_1):
    work.environ["ROCM_PATH"] = str(hip_6_1)
    return work


def unit_of(work, name="out"):
    (unit,) = device_code.units(Region.of_path(str(work / name)))
    return unit


def visible_kernels(work, library, device=DEVICE):
    stored = unit_of(work).stored
    return comgr.visible_kernels(work, library, stored.head(stored.size), device)


def inspect(work, path="out", device=DEVICE, status=0, **variables):
    argv = ("wavetool", "inspect", path, f"--device={device}")
    return work.run(*argv, status=status, **variables).stdout


@pytest.mark.parametrize(
    ("flags", "passthrough"),
    [
        ("-c", 0),
        ("-c", 1),
        ("--genco", 0),
        ("-c --offload-compress", 0),
        ("-c --offload-compress --offload-new-driver", 0),
        ("-fgpu-rdc -shared -fPIC --offload-compress", 0),
        ("-fgpu-rdc -shared -fPIC --offload-compress", 1),
    ],
)
def test_hip_6_1_loads_what_is_built_with_it(old, flags, passthrough):
    old.write("a.hip", KERNEL)
    argv = (*WAVECC, *flags.split(), "a.hip", "-o", "out", "-v")
    said = old.run(*argv, WAVECC_PASSTHROUGH=passthrough).stderr
    assert visible_kernels(old, comgr.OF_6_1) == 1
    assert ("[-Wold-runtime]" in said) == ("compress" in flags)
    assert "HIP 6.1" in inspect(old)


@pytest.mark.light
def test_version_5_keeps_the_fast_path_and_clangs_code(old):
    old.write("a.hip", KERNEL)
    journal = old.same_as_clang("--offload-arch=gfx90a", "a.hip")
    assert not journal.where("plain clang")
    assert journal.units_reused()


@pytest.mark.parametrize(("minor", "version"), [(2, 5), (3, 6)])
@pytest.mark.light
def test_later_releases_get_what_they_can_read(work, minor, version):
    root = sdks.pass_for_6(work / "sdk", minor)
    work.compile(work.write("a.hip", KERNEL), "--offload-compress", ROCM_PATH=root)
    unit = unit_of(work, "out.o")
    assert (unit.images[0].version, unit.compressed.version) == (version, 2)
    inspect(work, "out.o", ROCM_PATH=root)


def test_a_library_that_is_older_than_the_headers_sets_the_version(work, hip_6_1):
    work.compile(work.write("a.hip", KERNEL), HIP_LIB_PATH=hip_6_1 / "lib")
    assert unit_of(work, "out.o").images[0].version == 5


def test_the_members_stand_in_for_a_generic_target(old):
    old.write("a.hip", KERNEL + "#if defined(__gfx942__) && !defined(NARROWED)\n#error\n#endif\n")
    argv = ("wavecc", "--offload-arch=gfx9-4-generic,gfx950:xnack+", "-c", "a.hip", "-o", "out")
    argv += ("-Xarch_gfx9-4-generic", "-DNARROWED")
    assert "its members are built instead" in old.run(*argv).stderr
    built = [image.target for image in unit_of(old).images]
    assert built == ["gfx942", "gfx950:xnack+", "gfx950:xnack-"]
    assert visible_kernels(old, comgr.OF_6_1, "gfx942:sramecc+:xnack-") == 1
    said = old.run(*argv, "-mcode-object-version=6").stderr
    assert "cannot load code objects of version 6" in said
    assert unit_of(old).images[0].target == "gfx9-4-generic"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "cannot load a code object of version 6"),
        ("-mcode-object-version=5 --offload-compress", "cannot read a compressed bundle"),
    ],
)
def test_inspect_refuses_what_the_old_comgr_does(work, hip_6_1, flags, cause):
    work.write("a.hip", PROGRAM)
    work.run(*WAVECC, *flags.split(), "-c", "-fPIC", "a.hip", "-o", "out")
    assert visible_kernels(work, comgr.OF_6_1) == 0
    inspect(work)
    assert cause in inspect(work, status=1, ROCM_PATH=hip_6_1)
    # A program has the runtime that the loader finds, whichever SDK is named.
    work.run("wavecc", "out", "-o", "new")
    work.run("wavecc", "out", "-o", "old", ROCM_PATH=hip_6_1)
    inspect(work, "new", ROCM_PATH=hip_6_1)
    assert cause in inspect(work, "old", status=1)
    work.run("wavecc", "-shared", "out", "-o", "lib.so")
    assert cause in inspect(work, "lib.so", status=1, ROCM_PATH=hip_6_1)


def test_hip_6_3_does_not_look_for_a_generic_target(work):
    work.write("a.hip", PROGRAM)
    said = work.run("wavecc", "--offload-arch=gfx11-generic", "a.hip", "-o", "out").stderr
    assert "HIP 6.3 in the SDK does not look for gfx11-generic" in said
    assert visible_kernels(work, comgr.OF_6_3, "gfx1100") == 0
    assert "own processor" in inspect(work, device="gfx1100", status=1)


@pytest.mark.parametrize(
    ("compile_flags", "link_flags", "passthrough"),
    [
        (None, f"-fgpu-rdc {BY_LLD} {BUFFERED}", 0),
        (None, f"--offload-new-driver {BUFFERED}", 0),
        (None, "-foffload-lto --config=./buffered.cfg", 0),
        ("-g", "-fgpu-rdc a.o", 0),
        ("", "-fgpu-rdc -Xoffload-linker --lto-partitions=4 a.o", 1),
        ("", f"-fgpu-rdc {BY_LLD} host.o -L. -Wl,--whole-archive -lthin -Wl,--no-whole-archive", 0),
        ("-g -flto --offload-compress", "-fgpu-rdc -flto a.o", 0),
        ("--offload-new-driver", "-fgpu-rdc --offload-new-driver a.o", 0),
    ],
)
def test_the_runtime_sees_every_kernel_under_buffered_printf(
    work, compile_flags, link_flags, passthrough
):
    work.write("a.hip", PRINTING)
    work.write("buffered.cfg", BUFFERED)
    work.run("gcc", "-c", work.write("host.c", ""))
    link = [*WAVECC, "-shared", "-fPIC", *link_flags.split(), "-o", "out"]
    if compile_flags is None:
        link.append("a.hip")
    else:
        work.run(*WAVECC, "-fgpu-rdc", "-fPIC", BUFFERED, *compile_flags.split(), "-c", "a.hip")
        work.run("ar", "rcsT", "libthin.a", "a.o")
    work.run(*link, WAVECC_PASSTHROUGH=passthrough)
    assert visible_kernels(work, comgr.OF_6_3) == 3
    inspect(work)


@pytest.mark.promise
def test_a_printf_table_is_noticed_in_an_archive_that_library_path_leads_to(work):
    work.run(*WAVECC, "-fgpu-rdc", "-g", BUFFERED, "-c", work.write("a.hip", PRINTING), "-o", "a.o")
    (work / "lib").mkdir()
    work.run("ar", "rcs", "lib/libprinting.a", "a.o")
    work.run("gcc", "-c", work.write("host.c", "int main() {}"))
    link = ("-fgpu-rdc", *BY_LLD.split(), "--hip-link", "host.o", "-lprinting", "-o", "out")
    work.run(*WAVECC, *link, LIBRARY_PATH=f"/absent:{work / 'lib'}")
    assert (work / "out").read_bytes().count(b"amdhsa.printf") == 1


def test_other_links_keep_their_partitions(work):
    work.write("a.hip", PRINTING)
    work.run(*WAVECC, "-fgpu-rdc", "-c", "a.hip")
    said = work.run(*WAVECC, "-###", "-fgpu-rdc", "a.o", WAVECC_PASSTHROUGH=1).stderr
    assert "--lto-partitions=8" in said and "--lto-partitions=1" not in said


def test_inspect_refuses_a_link_that_hides_kernels(work):
    work.write("a.hip", PRINTING)
    argv = (*WAVECC, "-fgpu-rdc", BUFFERED, "-shared", "-fPIC", "a.hip", "-o", "out")
    partitioned = "s/--lto-partitions=1/--lto-partitions=8/"
    work.run(*argv, WAVECC_PASSTHROUGH=1, CCC_OVERRIDE_OPTIONS=partitioned)
    assert visible_kernels(work, comgr.OF_6_3) == 1
    assert "sees only the first part's kernels" in inspect(work, status=1)
    work.run("wavetool", "extract", "out", "-o", "code")
    assert "sees only the first part's kernels" in inspect(work, "code", status=1)


@pytest.mark.parametrize("layout", ["lib/K-{}.hsaco", "lib/{}/K.hsaco"])
def test_one_kernel_file_for_each_processor(work, layout):
    files = {
        "gfx900": samples.code_object("gfx900"),
        "gfx1030": samples.bundle_for("gfx1030"),
        "gfx90a-xnack+": samples.code_object("gfx90a", "-mattr=+xnack"),
        "gfx90a-xnack-": samples.code_object("gfx90a", "-mattr=-xnack"),
    }
    with zipfile.ZipFile(work / "a.whl", "w") as wheel:
        for name, code in files.items():
            work.write(layout.format(name), "").write_bytes(code)
            wheel.writestr(layout.format(name), code)
    for path in ("lib", "a.whl"):
        assert "left out: 3" in inspect(work, path, "gfx900,gfx1030,gfx90a")
        inspect(work, path, "gfx1100", status=1)
    assert "HSA_OVERRIDE_GFX_VERSION=10.3.0" in inspect(work, "lib", "gfx1031", status=1)
    named = (layout.format(name) for name in files)
    work.run("wavetool", "inspect", *named, "--device=gfx900", status=1)


def test_kernel_files_excuse_nothing_else(work, hip_6_1):
    for name in ("gfx900", "gfx1030"):
        work.write(f"lib/blas/{name}.co", "").write_bytes(samples.code_object(name))
    inspect(work, "lib", "gfx900")
    assert "version 6" in inspect(work, "lib", "gfx900", status=1, ROCM_PATH=hip_6_1)
    for name, code in {
        "lib/fft/gfx1030.co": samples.code_object("gfx1030"),
        "lib/blas/fat.hipfb": samples.bundle_for("gfx1030", "gfx1100"),
    }.items():
        work.write(name, "").write_bytes(code)
        assert f"{name}: nothing fits" in inspect(work, "lib", "gfx900", status=1)
        (work / name).unlink()
    work.write("a.hip", KERNEL)
    work.run("wavecc", "--offload-arch=gfx1030", "-shared", "-fPIC", "a.hip", "-o", "lib/blas/a.so")
    inspect(work, "lib", "gfx900", status=1)

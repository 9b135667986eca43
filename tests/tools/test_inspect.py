"""`wavetool inspect` and `wavetool extract`, on every way in which device code is stored."""

import os
import zipfile

import comgr
import pytest
import samples
from harness import KERNEL, PROGRAM, llvm_tool

from wavecc.binary import Region, device_code

pytestmark = pytest.mark.light

TWO = "--offload-arch=gfx90a:xnack+,gfx1100"
BOTH = ["gfx1100", "gfx90a:xnack+"]


def holdings(work, *paths):
    return {
        file["file"]: [
            (e["target"], e["format"], e["version"], e["count"]) for e in file["targets"]
        ]
        for file in work.json("inspect", *paths)["files"]
    }


@pytest.mark.parametrize(
    ("flags", "storage", "kind", "version"),
    [
        ("-c", "bundle", "code object", 6),
        ("-c -mcode-object-version=4", "bundle", "code object", 4),
        ("-c --offload-device-only", "bundle", "code object", 6),
        ("--offload-compress", "compressed v2 (zstd)", "code object", 6),
        ("-c -fgpu-rdc", "relocatable", "bitcode", None),
        ("-c -fgpu-rdc --offload-new-driver", "relocatable", "bitcode", None),
        ("-fgpu-rdc --offload-new-driver -shared -fPIC", "bundle", "code object", 6),
    ],
)
def test_what_clang_writes(work, flags, storage, kind, version):
    work.write("a.hip", PROGRAM)
    work.run("wavecc", TWO, *flags.split(), "a.hip", "-o", "out")
    assert sorted(holdings(work, "out")["out"]) == [(each, kind, version, 1) for each in BOTH]
    assert work.json("inspect", "out")["files"][0]["storage"] == {storage: 1}
    work.run("wavetool", "inspect", "--device=RX 7900 XTX", "out")
    work.run("wavetool", "inspect", "--device=MI300X", "out", status=1)


@pytest.mark.promise
@pytest.mark.parametrize("passthrough", [0, 1])
def test_the_runtime_of_the_sdk_can_read_what_we_compress(work, passthrough):
    work.write("a.hip", KERNEL)
    work.run("wavecc", TWO, "--offload-compress", "-c", "a.hip", WAVECC_PASSTHROUGH=passthrough)
    (unit,) = device_code.units(Region.of_path(str(work / "a.o")))
    assert comgr.unbundled_size(unit.stored.head(1 << 20), "gfx1100") == unit.images[0].data.size


def test_compressed_bundles_of_each_version_one_after_another(work):
    work.write("a.hip", KERNEL)
    argv = ("wavecc", TWO, "--offload-device-only", "-c", "a.hip", "-o")
    work.run(*argv, "plain")
    work.run(*argv, "v3", "--offload-compress", COMPRESSED_BUNDLE_FORMAT_VERSION=3)
    plain = (work / "plain").read_bytes()
    parts = [*(samples.compressed(plain, v) for v in (1, 2, 3)), (work / "v3").read_bytes(), plain]
    (work / "v1").write_bytes(parts[0])  # clang cannot write it, so it must at least accept ours
    assert (
        "gfx1100"
        in work.run(llvm_tool("clang-offload-bundler"), "-type=o", "-list", "-input=v1").stdout
    )
    (work / "all").write_bytes(b"".join(part + bytes(-len(part) % 4096) for part in parts))
    (file,) = work.json("inspect", "all")["files"]
    kinds = ["v1 (zlib)", "v2 (zlib)", "v3 (zlib)", "v3 (zstd)"]
    assert list(file["storage"]) == [*(f"compressed {kind}" for kind in kinds), "bundle"]
    assert [each["count"] for each in file["targets"]] == [5, 5]


def test_libraries_archives_wheels_and_folders(work):
    long_name = "an object with a long name"
    work.write("a.hip", KERNEL)
    work.write(f"{long_name}.hip", KERNEL.replace("kernel", "other"))
    work.write("host.c", "int x;\n")
    work.write("tree/notes.txt", "no binary")
    work.run(
        "wavecc", "--offload-arch=gfx908", "-fPIC", "-c", "a.hip", f"{long_name}.hip", "host.c"
    )
    objects = ("a.o", f"{long_name}.o", "host.o")
    work.run("wavecc", "-shared", *objects, "-o", "tree/lib.so")
    (work / "tree/link.so").symlink_to("lib.so")
    work.run("ar", "rcs", "tree/lib.a", *objects)
    work.run("ar", "rcsT", "thin.a", "a.o")
    with zipfile.ZipFile(work / "tree/p.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        for name in ("lib.so", "lib.a", "notes.txt"):
            wheel.write(work / "tree" / name, f"p/{name}")
    counts = {name: rows[0][3] for name, rows in holdings(work, "tree", "thin.a").items()}
    assert counts == {
        "tree/lib.a(a.o)": 1,
        f"tree/lib.a({long_name}.o)": 1,
        "tree/lib.so": 2,
        "tree/p.whl(p/lib.so)": 2,
        "tree/p.whl(p/lib.a)(a.o)": 1,
        f"tree/p.whl(p/lib.a)({long_name}.o)": 1,
        "thin.a(a.o)": 1,
    }
    assert "There is no device code" in work.run("wavetool", "inspect", "host.o").stdout
    row = work.run("wavetool", "inspect", "tree/lib.so").stdout.splitlines()[1].split()
    assert row[:2] + row[3:] == [
        "tree/lib.so",
        "gfx908",
        "KiB",
        "code",
        "object",
        "v6",
        "2",
        "bundle",
    ]
    written = work.json("extract", "tree", "-o", "out")["files"]
    assert sorted(f"out/{name}" for name in os.listdir(work / "out")) == sorted(
        each["path"] for each in written
    )
    assert len(written) == 8


@pytest.mark.parametrize(
    ("entry_id", "target"),
    [
        ("hipv4-amdgcn-amd-amdhsa--gfx10-3-generic", "gfx10-3-generic"),
        ("hipv4-amdgcn-amd-amdhsa-unknown-gfx90a:xnack-", "gfx90a:xnack-"),
        ("hip-amdgcn-amd-amdhsa-gfx906", "gfx906"),
        ("hip-spirv64-amd-amdhsa--amdgcnspirv", "amdgcnspirv"),
    ],
)
def test_entry_ids_of_old_and_new_producers(work, entry_id, target):
    (work / "b").write_bytes(samples.bundle({entry_id: b"code"}))
    assert holdings(work, "b")["b"][0][0] == target


def test_extract_gives_the_bundlers_bytes(work):
    work.write("a.hip", KERNEL)
    work.run("wavecc", TWO, "--offload-compress", "--offload-device-only", "a.hip", "-o", "a.hipfb")
    unbundle = ("-unbundle", "-type=o", "-input=a.hipfb", "-output=theirs")
    wanted = f"-targets={samples.entry_id('gfx90a:xnack+')}"
    work.run(llvm_tool("clang-offload-bundler"), *unbundle, wanted)
    (written,) = work.json("extract", "a.hipfb", "--target=MI250", "-o", "new/out")["files"]
    assert written["path"] == "new/out/a.hipfb-0-gfx90a_xnack+.co"
    assert (work / written["path"]).read_bytes() == (work / "theirs").read_bytes()
    assert holdings(work, written["path"])[written["path"]][0][0] == "gfx90a:xnack+"
    said = work.run("wavetool", "extract", "a.hipfb", "--target=gfx942", status=2).stderr
    assert "no code for gfx942, only for gfx1100, gfx90a:xnack+" in said


def test_extract_keeps_hostile_names_in_its_folder_and_writes_all_or_nothing(work):
    (work / "b").write_bytes(samples.bundle({samples.entry_id("../../x\n"): b"code"}))
    work.run("wavetool", "extract", "b", "absent", "-o", "out", status=2)
    assert work.names() == ["b"]
    work.run("wavetool", "extract", "b", "-o", "out")
    assert os.listdir(work / "out") == ["b-0-.._.._x_.bin"]

"""The verdict on whether a binary loads."""

import random

import comgr
import pytest
import samples
from harness import KERNEL, PROGRAM

from wavecc.targets import devices, local_gpus, processors, target_id
from wavecc.targets.local_gpus import Gpu
from wavecc.targets.target_id import TargetId
from wavecc.tool import main

pytestmark = pytest.mark.light


def verdict(work, offered, device, status, **variables):
    (work / "b").write_bytes(
        offered if isinstance(offered, bytes) else samples.bundle_for(*offered.split())
    )
    report = work.json("inspect", "b", f"--device={device}", status=status, **variables)
    assert report["loads"] == (status == 0)
    return report["devices"][0]["files"][0]


@pytest.mark.promise
def test_the_choice_is_comgrs():
    known = [each for each in processors.PROCESSORS if each.name in comgr.known_processors()]
    chance, found = random.Random(3), 0
    for _ in range(1500):
        processor = chance.choice([each for each in known if each.is_real])
        family = [each for each in known if each.name == processor.generic]
        offers = {}
        for _ in range(chance.randrange(1, 6)):
            other = chance.choice([processor, chance.choice(known), *family])
            named = [name for name in other.features if chance.random() < 0.6]
            offers[TargetId(other, tuple((name, chance.random() < 0.5) for name in named))] = None
        device = chance.choice(devices.modes(TargetId(processor)))
        data = samples.bundle_for(*map(str, offers))
        # The runtime asks for the device's own ID, and then for its family's.
        asked = [device, *(_as_family(device, each) for each in family)]
        theirs = next(filter(None, (comgr.look_up(data, str(each)) for each in asked)), None)
        index = devices.choose(device, list(offers))
        assert theirs == (None if index is None else samples.marked_code(str(list(offers)[index])))
        found += theirs is not None
    assert 500 < found < 1400


def _as_family(device, family):
    return TargetId(family, tuple(each for each in device.features if each[0] in family.features))


@pytest.mark.parametrize(
    ("offered", "device", "chosen"),
    [
        ("gfx90a:xnack+ gfx90a:xnack-", "MI250X", "gfx90a:xnack-"),
        ("gfx90a:xnack+ gfx90a:xnack-", "gfx90a:xnack+", "gfx90a:xnack+"),
        ("gfx90a", "amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-", "gfx90a"),
        ("gfx90a gfx90a:xnack-", "gfx90a:xnack-", "gfx90a"),
        ("gfx906:sramecc+ gfx906:sramecc-", "Radeon VII", "gfx906:sramecc-"),
        ("amdgcnspirv gfx11-generic gfx1100", "rx7900xtx", "gfx1100"),
        ("amdgcnspirv gfx11-generic gfx1100", "gfx1102", "gfx11-generic"),
        ("amdgcnspirv gfx11-generic gfx1100", "gfx1201", "amdgcnspirv"),
    ],
)
def test_which_entry_is_chosen(work, offered, device, chosen):
    assert verdict(work, offered, device, 0)["chosen"] == {chosen: 1}


def test_each_variable_that_is_offered_as_a_cure_works(work):
    for offered, device, setting in [
        ("gfx90a:xnack+", "MI210", "HSA_XNACK=1"),
        ("gfx1030", "RX 6700 XT", "HSA_OVERRIDE_GFX_VERSION=10.3.0"),
        ("gfx900:xnack-", "gfx90c", "HSA_OVERRIDE_GFX_VERSION=9.0.0"),
    ]:
        assert any(setting in cure for cure in verdict(work, offered, device, 1)["cures"])
        verdict(work, offered, device, 0, **dict([setting.split("=")]))


@pytest.mark.parametrize(
    ("offered", "device", "objection", "cures"),
    [
        ("gfx908", "gfx90a", "another processor", ["gfx90a added"]),
        ("gfx1030", "gfx1100", "another processor", ["gfx1100 added", "gfx11-generic"]),
        ("gfx9-generic", "gfx908", "gfx908 is not in this family", ["gfx908 added"]),
        ("gfx908:sramecc-:xnack+", "MI100", "needs sramecc- and", ["gfx908:sramecc+:xnack- added"]),
        ("gfx9-generic:xnack+", "gfx906", "needs xnack+", ["gfx906", "generic:xnack-", "XNACK=1"]),
        ("gfx940", "MI300A", "unknown", ["gfx942 added", "gfx9-4-generic"]),
    ],
)
def test_why_not_and_the_cures(work, offered, device, objection, cures):
    found = verdict(work, offered, device, 1)
    assert objection in found["objections"][offered]
    assert all(part in cure for part, cure in zip(cures, found["cures"], strict=True))


def test_entries_that_the_runtime_cannot_use(work):
    many = {samples.entry_id(f"gfx{number}"): b"code" for number in range(80)}
    for payloads, objection in [
        ({samples.entry_id("gfx908", "openmp"): b"code", "hip-x": b"x"}, "it is not HIP code"),
        ({samples.entry_id("gfx908"): b""}, "it is empty"),
        ({samples.entry_id("gfx908"): bytes(999)}, "it is not a code object"),
        ({samples.entry_id("gfx908"): samples.code_object("gfx906")}, "was built for gfx906"),
        (many | {samples.entry_id("gfx908"): b"code"}, "so many entries"),
    ]:
        found = verdict(work, samples.bundle(payloads), "gfx908", 1)
        assert objection in found["objections"]["gfx908"]


def test_cures_start_from_the_real_processor(work):
    cures = verdict(work, "gfx1030", "gfx1030", 1, HSA_OVERRIDE_GFX_VERSION="11.0.0")["cures"]
    assert cures[-1] == "unset HSA_OVERRIDE_GFX_VERSION"
    assert not any("gfx11" in cure for cure in cures)


def test_relocatable_code_linked_for_a_target_that_it_lacks(work):
    work.write("a.hip", KERNEL)
    work.run("wavecc", "--offload-arch=gfx90a", "-fgpu-rdc", "-fPIC", "-c", "a.hip")
    work.run("wavecc", "--offload-arch=gfx942", "-fgpu-rdc", "-shared", "a.o", WAVECC_PASSTHROUGH=1)
    found = verdict(work, (work / "a.out").read_bytes(), "gfx942", 1)
    assert "it is empty" in found["objections"]["gfx942"]
    assert found["cures"][0] == "compile all of its sources with --offload-arch=gfx942"
    assert not any("HSA_" in cure for cure in found["cures"])


def test_a_link_to_a_library_finds_its_neighbours_and_not_the_originals(work):
    work.write("real/a.c", "int a;\n")
    work.write("a.hip", KERNEL)
    work.run("gcc", "-shared", "real/a.c", "-o", "real/libk.so")
    link = ("-Lreal", "-Wl,--no-as-needed,-rpath,$ORIGIN", "-lk")
    work.run("gcc", "-shared", "real/a.c", *link, "-o", "real/libtop.so")
    (work / "view").mkdir()
    (work / "view/libtop.so").symlink_to("../real/libtop.so")
    work.run("wavecc", "--offload-arch=gfx908", "-shared", "-fPIC", "a.hip", "-o", "view/libk.so")
    work.run("wavetool", "inspect", "view/libtop.so", "--device=gfx90a", status=1)
    said = work.run("wavetool", "inspect", "real", "--device=gfx90a").stdout
    assert "there is no HIP code to load" in said
    (work / "real/link.so").symlink_to("../view/libk.so")
    work.run("wavetool", "inspect", "real", "--device=gfx90a", status=1)


def test_one_bundle_without_the_target_fails_the_file(work):
    found = verdict(
        work, samples.bundle_for("gfx1030") + samples.bundle_for("gfx1031"), "gfx1031", 1
    )
    assert (found["chosen"], found["failing"]) == ({"gfx1031": 1}, 1)
    assert not any("OVERRIDE" in cure for cure in found["cures"])  # it would break the other


@pytest.mark.parametrize("tags", ["--enable-new-dtags", "--disable-new-dtags"])
def test_the_libraries_that_a_program_needs(work, tags):
    work.write("deep.hip", KERNEL)
    work.write("main.hip", PROGRAM)
    work.write("my libs/middle.c", "int middle;\n")
    shared = ("-shared", "-fPIC", "-Lmy libs", "-Wl,--no-as-needed")
    work.run("wavecc", "--offload-arch=gfx90a", *shared, "deep.hip", "-o", "my libs/libdeep.so")
    work.run("gcc", *shared, "my libs/middle.c", "-ldeep", "-o", "my libs/libmiddle.so")
    link = ("-Lmy libs", "-lmiddle", f"-Wl,{tags},-rpath,$ORIGIN/my libs,-rpath-link,my libs")
    work.run("wavecc", "--offload-arch=gfx90a,gfx942", "main.hip", *link)
    argv = ("wavetool", "inspect", "a.out", "--device")
    if tags == "--enable-new-dtags":  # a RUNPATH does not serve the libraries below
        assert "libdeep.so => not found" in work.run("ldd", "a.out").stdout
        assert "libdeep.so, which" in work.run(*argv, "gfx942").stderr
        work.environ["LD_LIBRARY_PATH"] = "my libs"
    said = work.run(*argv, "gfx942", status=1).stdout
    assert "a.out: the runtime takes gfx942" in said
    assert "my libs/libdeep.so: nothing fits" in said
    assert work.run(*argv, "gfx90a").stderr == ""


def test_with_no_device_named_it_takes_the_gpus_present(tmp_path, monkeypatch, capsys):
    (tmp_path / "b").write_bytes(samples.bundle_for("gfx906:sramecc-"))
    for gpus, status in [([], 0), ([Gpu("gfx906", False)], 0), ([Gpu("gfx906", True)], 1)]:
        monkeypatch.setattr(local_gpus, "find", lambda gpus=gpus: gpus)
        assert main.run(["inspect", str(tmp_path / "b")], {}) == status
        assert ("On gfx906" in capsys.readouterr().out) == bool(gpus)


@pytest.mark.parametrize(
    ("device", "variables", "cause"),
    [
        ("gfx11-generic", {}, "is no GPU"),
        ("RX 7900 XTZ", {}, "did you mean Radeon RX 7900 XT"),
        ("gfx1031", {"HSA_OVERRIDE_GFX_VERSION": "10.3"}, "such as 10.3.0"),
    ],
)
def test_bad_devices(work, device, variables, cause):
    argv = ("wavetool", "inspect", ".", f"--device={device}")
    assert cause in work.run(*argv, status=2, **variables).stderr


def test_an_id_in_a_binary_is_read_strictly():
    for text in ("GFX90A", "gfx90a:", "gfx90a:xnack", "gfx1100:xnack+", "gfx90a:xnack+:xnack-"):
        assert target_id.recognise(text) is None

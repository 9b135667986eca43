"""Which ROCm SDK is chosen."""

import shutil

import pytest
from harness import HOME, PROGRAM

from wavecc.errors import WaveccError
from wavecc.toolchain import sdk


def make_sdk(root, major=6, minor=4, libraries="lib"):
    (root / "include/hip").mkdir(parents=True)
    numbers = {"MAJOR": major, "MINOR": minor, "PATCH": 1}
    text = "".join(f"#define HIP_VERSION_{name} {number}\n" for name, number in numbers.items())
    (root / "include/hip/hip_version.h").write_text(text)
    (root / libraries).mkdir(parents=True, exist_ok=True)
    (root / libraries / "libamdhip64.so").touch()


def test_the_order_of_precedence(tmp_path):
    named = ["--hip-path", "--rocm-path", "HIP_PATH", "ROCM_PATH"]
    usual = [
        "opt/rocm",
        "opt/rocm-6.10.0",
        "opt/rocm-6.4.1",
        "usr",
        "conda",
        "venv/lib/python3.12/site-packages/_rocm_sdk_devel",
        "home/toolchain/sdk",
    ]
    for name in named + usual:
        make_sdk(tmp_path / name, libraries="lib/x86_64-linux-gnu" if name == "usr" else "lib")
    places = {"CONDA_PREFIX": "conda", "VIRTUAL_ENV": "venv", "WAVECC_HOME": "home"}
    settings = {key: str(tmp_path / name) for key, name in (places | {n: n for n in named}).items()}
    for name in named + usual:
        assert sdk.find(settings, str(tmp_path))[0].root == str(tmp_path / name)
        settings.pop(name, None)
        shutil.rmtree(tmp_path / name)
    assert sdk.find(settings, str(tmp_path))[0] is None


def test_an_old_sdk_is_passed_over_unless_it_is_named(tmp_path):
    make_sdk(tmp_path / "usr", 5, 2)
    make_sdk(tmp_path / "toolchain/sdk")
    found, looks = sdk.find({"WAVECC_HOME": str(tmp_path)}, str(tmp_path))
    assert found.origin == "wavetool setup"
    assert (str(tmp_path / "usr"), "distribution", "HIP 5.2 is older than 6.0") in looks
    with pytest.raises(WaveccError, match=r"from ROCM_PATH.: HIP 5\.2 is older"):
        sdk.find({"ROCM_PATH": str(tmp_path / "usr")}, str(tmp_path))


@pytest.mark.long
def test_a_users_sdk_and_llvm_need_no_setup(cold):
    mine = cold / "my rocm"
    shutil.copytree(f"{HOME.sdk}/include/hip", mine / "include/hip")
    shutil.copytree(f"{HOME.sdk}/amdgcn", mine / "amdgcn")
    (mine / "lib64").symlink_to(f"{HOME.sdk}/lib")
    cold.write("a.hip", PROGRAM)
    variables = {"WAVECC_HOME": "empty", "WAVECC_LLVM": HOME.packages, "ROCM_PATH": None}
    argv = ("-MD", "--offload-arch=gfx90a", "--rocm-path=my rocm", "a.hip")
    assert cold.journal_of("wavecc", *argv, **variables).where("back end", "done")
    assert "my\\ rocm/include/hip/hip_runtime.h" in (cold / "a.d").read_text()
    assert f"{mine}/lib64/libamdhip64.so" in cold.run("ldd", "a.out").stdout
    assert cold.run("./a.out").stdout == "started\n"

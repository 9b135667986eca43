"""`wavetool doctor`"""

import shutil
from pathlib import Path

import pytest
from harness import HOME


def test_after_setup_all_is_found(work):
    report = work.json("doctor")
    assert report["ok"]
    for key in ("clang", "lld", "libllvm", "hip_runtime"):
        assert Path(report[key]).is_file()
    assert Path(report["hip_include"], "hip/hip_runtime.h").is_file()
    assert Path(report["device_libs"], "ocml.bc").is_file()
    assert Path(report["library_include"], "rocprim").is_dir()
    assert {each["severity"] for each in report["problems"]} <= {"note"}
    assert work.run("wavetool", "doctor").stdout.endswith("Compiling works.\n")


def test_with_nothing_installed_it_says_where_it_looked_and_what_to_run(work):
    report = work.json("doctor", status=1, WAVECC_HOME="empty", ROCM_PATH=None)
    assert (report["ok"], report["clang"]) == (False, None)
    assert "/opt/rocm" in [each["path"] for each in report["looked"]]
    assert "wavetool setup" in report["problems"][0]["cure"]


def test_missing_cxx_headers(work):
    said = work.run("wavetool", "doctor", status=1, CCC_OVERRIDE_OPTIONS="#+-nostdinc++").stdout
    assert "the C++ headers are missing" in said
    assert "cure: install a C++ compiler" in said


def test_a_wrong_llvm_root(work):
    said = work.run("wavetool", "doctor", status=1, WAVECC_LLVM=work.folder).stdout
    assert "(from WAVECC_LLVM) has no bin/clang, lib/clang" in said


@pytest.mark.long
def test_a_runtime_of_another_version_is_reported_but_compiling_works(work):
    shutil.copytree(f"{HOME.sdk}/include/hip", work / "sdk/include/hip")
    work.write("sdk/lib/libamdhip64.so.5.7.1", "")
    (work / "sdk/lib/libamdhip64.so").symlink_to("libamdhip64.so.5.7.1")
    report = work.json("doctor", "--rocm-path=sdk")
    assert report["library_include"] is None
    assert any("runtime is 5.7, which has another ABI" in p["message"] for p in report["problems"])

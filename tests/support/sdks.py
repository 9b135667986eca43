"""Real packages of HIP, laid out as each of their distributors does."""

import re
import shutil
from pathlib import Path

from harness import HOME, ROOT

TOOLS = ROOT / ".venv"  # `make test` unpacks them
LLVMS = {22: Path(HOME.packages), 23: TOOLS / "llvm-23", 24: TOOLS / "llvm-24/lib/llvm-24"}
# Unlike conda's LLVM 23, Debian's has all that the new offload driver needs.
DEBIANS = {23: TOOLS / "debian-23/lib/llvm-23", 24: LLVMS[24]}
# Ours, in a Python that can load the libLLVM of those.
PROGRAMS_FOR = {major: root.parents[1] / "wavecc/bin" for major, root in DEBIANS.items()}
HEADERS = {6: TOOLS / "sdk-6/include", 7: TOOLS / "sdk-7/include"}
RUNTIMES = {
    6: Path(HOME.sdk, "lib/libamdhip64.so"),
    7: TOOLS / "sdk-7/lib/x86_64-linux-gnu/libamdhip64.so",
}
DEVICE_LIBS = {
    6: Path(HOME.sdk, "amdgcn/bitcode"),
    7: TOOLS / "sdk-7/lib/llvm-22/lib/clang/22/amdgcn/bitcode",
}
_PIP = "lib/python3.12/site-packages/_rocm_sdk_core"
# The variable that leads to it and the SDK's place under that, then the places of its parts: the
# runtime, the device libraries and the LLVM.
LAYOUTS = {
    "vendor": ("ROCM_PATH", "", "lib/libamdhip64.so", "amdgcn/bitcode", "lib/llvm"),
    "Debian": (
        *("ROCM_PATH", "", "lib/x86_64-linux-gnu/libamdhip64.so"),
        *("lib/llvm-22/lib/clang/22/amdgcn/bitcode", None),
    ),
    "conda": ("CONDA_PREFIX", "", "lib/libamdhip64.so", "lib/amdgcn/bitcode", None),
    "pip": ("VIRTUAL_ENV", _PIP, "lib/libamdhip64.so.{}", "lib/llvm/amdgcn/bitcode", None),
}


def lay_out(work, layout, hip, llvm=None):
    """Make it the workspace's SDK, with an LLVM of its own if one is named. Returns its root."""
    variable, under, runtime, device_libs, own_llvm = LAYOUTS[layout]
    root = work / "rocm" / under
    shutil.copytree(HEADERS[hip] / "hip", root / "include/hip")
    parts = {runtime.format(hip): RUNTIMES[hip], device_libs: DEVICE_LIBS[hip]}
    parts |= {"include/rocprim": HEADERS[hip] / "rocprim", "share": HEADERS[hip].with_name("share")}
    parts |= {own_llvm: LLVMS[llvm]} if llvm else {}
    for place, part in parts.items():
        assert part.exists(), f"run 'make test', which installs {part}"
        (root / place).parent.mkdir(parents=True, exist_ok=True)
        (root / place).symlink_to(part)
    work.environ |= {"ROCM_PATH": None, variable: str(work / "rocm")}
    return root


def use_debians(work, major):
    """Makes it the workspace's LLVM, with HIP 7.2."""
    work.environ |= {"WAVECC_LLVM": DEBIANS[major], "ROCM_PATH": TOOLS / "sdk-7"}
    work.environ["PATH"] = f"{PROGRAMS_FOR[major]}:{work.environ['PATH']}"
    return work


def pass_for_6(root, minor):
    """An SDK that names itself HIP 6.`minor`, and has the parts of `wavetool setup`."""
    shutil.copytree(f"{HOME.sdk}/include/hip", root / "include/hip")
    header = root / "include/hip/hip_version.h"
    header.write_text(re.sub(r"(HIP_VERSION_MINOR) \d+", rf"\1 {minor}", header.read_text()))
    (root / "lib").mkdir()
    shutil.copy(RUNTIMES[6], root / f"lib/libamdhip64.so.6.{minor}.1")
    for name in ("libamdhip64.so", "libamdhip64.so.6"):
        (root / "lib" / name).symlink_to(f"libamdhip64.so.6.{minor}.1")
    for library in Path(HOME.sdk, "lib").glob("lib*"):
        if not library.name.startswith("libamdhip64"):
            (root / "lib" / library.name).symlink_to(library)
    return root


def add_clang_alone(work, root, major):
    """Gives the SDK a clang with no libLLVM beside it, as the vendor's is. Returns that clang."""
    real, own = {19: TOOLS / "clang-19/lib/llvm-19", **LLVMS}[major], root / "lib/llvm"
    assert real.exists(), f"run 'make test', which installs {real}"
    tools = ("lld", "clang-offload-bundler")
    places = {"bin/clang": f"bin/clang-{major}", **{f"bin/{x}": f"bin/{x}" for x in tools}}
    for place, part in {**places, "lib/clang": "lib/clang"}.items():
        (own / place).parent.mkdir(parents=True, exist_ok=True)
        (own / place).symlink_to(real / part)
    if major == 19:
        work.environ["LD_LIBRARY_PATH"] = TOOLS / "clang-19/lib/x86_64-linux-gnu"
    return own / "bin/clang"

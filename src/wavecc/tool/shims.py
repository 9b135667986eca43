"""`wavetool shims`"""

import argparse
import glob
import json
import os
import shlex
from collections.abc import Iterator, Mapping

from wavecc import own_programs
from wavecc.driver import toolchain_choice
from wavecc.errors import WaveccError
from wavecc.planner.sdk_compiler import SHIM
from wavecc.system import files
from wavecc.tool import output
from wavecc.toolchain import folders
from wavecc.toolchain.discovery import Toolchain
from wavecc.toolchain.sdk import ROOT_SETTINGS, STANDS_FOR, Sdk, dotted, examine

_LLVM = "lib/llvm/bin"
_ENUMERATOR, _LINK_HELPER = "rocm_agent_enumerator", "hipcc_cmake_linker_helper"
_OF_HIP = {"hipcc": "wavecc", "hipconfig": "hipconfig"}
_OF_AMD = {"amdclang": "clang", "amdclang++": "wavec++"}
_OF_LLVM = {"clang": "clang", "clang++": "wavec++", **_OF_AMD}
# By folder, the program that each script runs. The root has those that a build may seek on PATH.
_SCRIPTS = {
    "": _OF_HIP,
    "bin": {**_OF_HIP, **_OF_AMD, _ENUMERATOR: _ENUMERATOR, _LINK_HELPER: "wavecc"},
    _LLVM: _OF_LLVM,
}
_TOOLS = """amdgpu-arch clang-linker-wrapper clang-offload-bundler clang-scan-deps ld.lld lld llc
    llvm-ar llvm-as llvm-cxxfilt llvm-dis llvm-link llvm-mc llvm-nm llvm-objcopy llvm-objdump
    llvm-ranlib llvm-readelf llvm-readobj llvm-strip llvm-symbolizer offload-arch opt"""
# An SDK's root may be /usr, whose other programs are no part of ROCm.
_OF_SDK = (
    "include",
    "share",
    "libexec",
    "lib64",
    "lib/*",
    "bin/hipify*",
    "bin/roc*",
    "bin/amd-smi",
)
_RECORD = ".wavecc-links"  # so that a later run removes these, and none of the user's
_RELEASE = ".wavecc-release"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="it is made if it is not there")
    parser.add_argument("--force", action="store_true", help="replace other programs so named")
    output.add_json_option(parser)


def run(arguments: argparse.Namespace, environ: Mapping[str, str]) -> int:
    if not arguments.folder:
        raise WaveccError("the name of the folder is empty")
    root = folders.typed_path(arguments.folder)
    # A folder such as ~/bin gets no tree of ours.
    toolchain = _toolchain(root, environ) if _is_ours(root) else None
    by_folder = _SCRIPTS if toolchain else {"": _OF_HIP}
    scripts = {
        os.path.join(root, x, name): by_folder[x][name] for x in by_folder for name in by_folder[x]
    }
    for path in scripts:
        _check_writable(root, path, arguments.force)
    for path, program in scripts.items():
        flags = [f"--shims={root}"] if toolchain and program == "hipconfig" else []
        command = shlex.join(own_programs.command(program, *flags))
        script = f'exec {command} "$@"\n'
        if path.endswith(_LINK_HELPER):  # CMake's FindHIP gives it clang's folder first
            script = f'[ -d "$1" ] && shift\n{script}'
        os.makedirs(os.path.dirname(path), exist_ok=True)
        files.publish(path, SHIM + os.fsencode(script), 0o777)
    if toolchain and toolchain.sdk:
        files.publish(f"{root}/{_RELEASE}", _release(toolchain.sdk))
        _renew_links(root, dict(_links(toolchain)))
    if arguments.json:
        output.print_json({"files": [*scripts]})
    elif toolchain:
        print(f"{root} now stands for ROCm. Put its bin on PATH, or name it in ROCM_PATH.")
    else:
        print(f"Wrote {' and '.join(_OF_HIP)} in {root}.")
        print("For a whole root of ROCm, run 'wavetool setup' and name a new or empty folder.")
    return output.YES


def _check_writable(root: str, path: str, is_forced: bool) -> None:
    if not _is_within(root, path):
        raise WaveccError(f"{os.path.dirname(path)} leads out of {root}", "remove that link")
    if os.path.lexists(path) and not _is_shim(path) and not is_forced:
        raise WaveccError(f"{path} is there already, and is no shim", "--force replaces it")


def _release(sdk: Sdk) -> bytes:
    """Builds read ROCm's release from a file that only AMD's own packages have."""
    if os.path.isfile(path := f"{sdk.root}/.info/version"):
        return files.read(path)
    return f"{dotted(sdk.version[:2])}.0\n".encode()


def _renew_links(root: str, links: Mapping[str, str]) -> None:
    """What the user has put in the place of a link stays."""
    for name, place in {**_recorded_links(root), STANDS_FOR: ""}.items():
        path = f"{root}/{name}"
        if _is_within(root, path) and os.path.islink(path) and place in ("", os.readlink(path)):
            os.unlink(path)
    free = {x: links[x] for x in links if not os.path.lexists(f"{root}/{x}")}
    files.publish(f"{root}/{_RECORD}", json.dumps(free, indent=1).encode())
    for name, place in free.items():
        if _is_within(root, path := f"{root}/{name}"):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            os.symlink(place, path)


def _recorded_links(root: str) -> dict[str, str]:
    try:
        return dict(json.loads(files.read(f"{root}/{_RECORD}")))
    except (OSError, ValueError, TypeError):
        return {}


def _is_within(root: str, path: str) -> bool:
    return f"{os.path.realpath(os.path.dirname(path))}/".startswith(f"{os.path.realpath(root)}/")


def _is_shim(path: str) -> bool:
    return os.path.isfile(path) and files.read(path).startswith(SHIM)


def _is_ours(root: str) -> bool:
    if not os.path.isdir(root) or os.path.lexists(f"{root}/{_RELEASE}"):
        return True
    return all(name in _OF_HIP for name in os.listdir(root))


def _toolchain(root: str, environ: Mapping[str, str]) -> Toolchain | None:
    """A variable may already name the root, which is yet to be made or has lost its SDK."""
    if isinstance(examine(root, ""), str):
        real = os.path.realpath(root)
        named = [x for x in ROOT_SETTINGS if os.path.realpath(environ.get(x) or "/") == real]
        environ = {name: value for name, value in environ.items() if name not in named}
    try:
        chosen = toolchain_choice.choose(environ).chosen
    except WaveccError as error:
        output.warn(str(error))
        return None
    return chosen if isinstance(chosen, Toolchain) and chosen.sdk else None


def _links(toolchain: Toolchain) -> Iterator[tuple[str, str]]:
    """Yields each link's name in the root, and where it leads."""
    yield "llvm", os.path.dirname(_LLVM)
    yield ".info/version", f"../{_RELEASE}"
    for name in _TOOLS.split():
        if tool := toolchain.llvm.tool(name):
            yield f"{_LLVM}/{name}", tool
    if toolchain.device_libs:
        yield "amdgcn/bitcode", toolchain.device_libs
    if sdk := toolchain.sdk:
        yield STANDS_FOR, sdk.root
        for pattern in _OF_SDK:
            for name in glob.glob(pattern, root_dir=sdk.root):
                if name not in (os.path.dirname(_LLVM), f"bin/{_ENUMERATOR}"):
                    yield name, f"{sdk.root}/{name}"

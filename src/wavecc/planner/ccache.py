"""What ccache must see in our preprocessed output, when it runs in front of us.

ccache knows the command line, the files that `-E` names and what `-E` prints. All else that can
change the object goes into a digest at the end of that output.
"""

import contextlib
import glob
import os
from collections.abc import Iterator, Mapping, Sequence

from wavecc.binary.bundle import COMPRESSION_VARIABLE
from wavecc.cache import Store, digest_of, identity, places
from wavecc.frontend import quoted_path
from wavecc.request import Request, hipcc
from wavecc.request.options import Kind
from wavecc.system import files
from wavecc.toolchain import discovery
from wavecc.toolchain.discovery import Toolchain
from wavecc.toolchain.sdk import Sdk

_MARKER = os.path.join(os.path.dirname(__file__), "ccache_marker.h")
# Other variables show in the request or in the toolchain, or leave the object as it is.
_VARIABLES = (COMPRESSION_VARIABLE, "CCC_OVERRIDE_OPTIONS", "CLANG_NO_DEFAULT_CONFIG")
# The SDK's hipcc reads these for itself.
_HIPCC_VARIABLES = (
    "DEVICE_LIB_PATH",
    "HCC_AMDGPU_TARGET",
    "HIP_CLANG_HCC_COMPAT_MODE",
    "HIP_CLANG_LAUNCHER",
    "HIP_CLANG_PATH",
    "HIP_COMPILER",
    "HIP_COMPILE_CXX_AS_HIP",
    "HIP_DEVICE_LIB_PATH",
    "HIP_PLATFORM",
    "HIP_ROCCLR_HOME",
    "HIP_RUNTIME",
    hipcc.COMPILE_FLAGS,
)
_BESIDE_CLANG = ("*.cfg", "clang-offload-bundler*")
_BESIDE_SDK_CLANG = (*_BESIDE_CLANG, "lld", "../lib/libLLVM*.so*", "../lib/libclang-cpp.so*")
_IN_CUDA_TOOLKIT = ("bin/ptxas", "bin/fatbinary", "nvvm/libdevice/*.bc")
_WORDING_THE_COMMAND = ("request/*.py", "clang_driver/*.py", "planner/*.py")


def epilogue(request: Request, toolchain: Toolchain, environ: Mapping[str, str]) -> bytes:
    """The result goes after the output of a command that plain clang runs."""
    if not _preprocesses(request):
        return b""
    if not _is_behind_ccache(environ):
        return _settings_files(request)
    memos = _memos(environ)
    paths = _matching(os.path.dirname(os.path.realpath(toolchain.llvm.clang)), _BESIDE_CLANG)
    if request.compiles_hip and toolchain.device_libs:
        paths += _matching(toolchain.device_libs, ["*.bc"])
    if toolchain.cuda:
        paths += _matching(toolchain.cuda.root, _IN_CUDA_TOOLKIT)
    facts = (
        identity.of(toolchain.llvm, memos),
        identity.of_files(paths, memos),
        toolchain.sdk and toolchain.sdk._replace(origin=""),
        [str(target) for target in request.targets],
    )
    return _settings_files(request) + _digest(request, facts, environ)


def epilogue_for_sdk(
    request: Request, sdk: Sdk, programs: Sequence[str], environ: Mapping[str, str]
) -> bytes:
    """The result goes after the output of the SDK's own compiler, which consists of `programs`."""
    if not (_preprocesses(request) and _is_behind_ccache(environ)):
        return b""
    paths = [*programs, *_matching(f"{sdk.root}/bin", ["hipcc.*"])]
    if environ.get("HIP_CLANG_PATH"):
        paths += _matching(environ["HIP_CLANG_PATH"], ["clang++"])
    for folder in dict.fromkeys(os.path.dirname(os.path.realpath(path)) for path in [*paths]):
        paths += _matching(folder, _BESIDE_SDK_CLANG)
    if device_libs := discovery.device_libs({**environ, **request.sdk_paths}, None, sdk):
        paths += _matching(device_libs, ["*.bc"])
    paths += _matching(os.path.dirname(os.path.dirname(__file__)), _WORDING_THE_COMMAND)
    facts = (
        identity.of_files([*dict.fromkeys(map(os.path.realpath, paths))], _memos(environ)),
        sdk.version,
        [environ.get(name) for name in _HIPCC_VARIABLES],
    )
    return _digest(request, facts, environ)


def _preprocesses(request: Request) -> bool:
    return "-E" in request.flags and not request.has(Kind.DRY_RUN)


def _is_behind_ccache(environ: Mapping[str, str]) -> bool:
    """Others get clang's own output. Only a recent ccache sets this variable for its compiler."""
    return "CCACHE_DISABLE" in environ or any(name.endswith("ccache") for name in _ancestors())


def _ancestors() -> Iterator[str]:
    """This yields the paths of their programs, which a link named for the compiler cannot hide."""
    pid = os.getppid()
    with contextlib.suppress(OSError):
        while pid:
            yield os.readlink(f"/proc/{pid}/exe")
            pid = int(files.read(f"/proc/{pid}/stat").rpartition(b")")[2].split()[1])


def _settings_files(request: Request) -> bytes:
    digests = {path: digest_of(files.read(path)) for path in request.tuning.files}
    return b"".join(_naming(path, digest) for path, digest in digests.items())


def _digest(request: Request, toolchain_facts: object, environ: Mapping[str, str]) -> bytes:
    appended = []
    if request.mode.is_hipcc:
        appended = [argument.words for argument in hipcc.appended(hipcc.COMPILE_FLAGS, environ)]
    named = (word.rpartition("=")[2] for words in appended for word in words)
    facts = (
        toolchain_facts,
        request.mode.imitates,
        request.passthrough,
        [source.language for source in request.inputs],
        appended,
        [digest_of(files.read(path)) for path in named if os.path.isfile(path)],
        [environ.get(name) for name in _VARIABLES],
        "SOURCE_DATE_EPOCH" in environ,
    )
    return b"\n" + _naming(_MARKER, digest_of(repr(facts).encode()))


def _naming(path: str, digest: str) -> bytes:
    return os.fsencode(f"# 1 {quoted_path(path)}\n/* {digest} */\n")


def _matching(folder: str, patterns: Sequence[str]) -> list[str]:
    matches = (glob.glob(f"{glob.escape(folder)}/{pattern}") for pattern in patterns)
    return [path for paths in matches for path in sorted(paths)]


def _memos(environ: Mapping[str, str]) -> list[Store]:
    memos = places.notes(environ)
    if isinstance(cache := places.cache(environ), Store):
        memos.append(cache)
    return memos

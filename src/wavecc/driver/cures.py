"""What to do about the common failures. Each cure is a note after clang's own error."""

import contextlib
import glob
import os
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from wavecc.errors import Notice, WaveccError
from wavecc.request import Request
from wavecc.request.options import Kind
from wavecc.toolchain.llvm_install import Llvm

_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_ONLY_AMDS = """amdgpu-coerce-illegal-types amdgpu-spill-cfi-saved-regs -famd-opt -fno-amd-opt
    -gheterogeneous-dwarf"""


class Failure(NamedTuple):
    request: Request
    llvm: Llvm
    said: str  # it lacks the words of a clang that took the whole command


def _uncompiled_callee(failure: Failure) -> str | None:
    """lld gives the symbols of a device's code that visibility, and never the host's."""
    is_undefined = re.search(r"lld: error: undefined (?:hidden|protected) symbol", failure.said)
    if not is_undefined or failure.request.is_relocatable or not failure.request.compiles_hip:
        return None
    return "if another file defines it for the device, compile and link both with -fgpu-rdc"


def _unlinked_device_code(failure: Failure) -> str | None:
    request = failure.request
    if not request.links or request.is_relocatable:
        return None
    from wavecc.binary import relocatable
    from wavecc.clang_driver import link_inputs

    words = (word for argument in request.arguments for word in argument.words)
    with contextlib.suppress(WaveccError, OSError):  # the linker has said what is wrong with it
        if objects := [*relocatable.objects_in(link_inputs.of(("", *words)))]:
            return f"link with -fgpu-rdc, as that flag has compiled {relocatable.listed(objects)}"
    return None


def _gcc_without_headers(failure: Failure) -> str | None:
    if not re.search(r"standard C\+\+ header|'(?:c[a-z]+|iostream|vector)' file not", failure.said):
        return None
    root = ["", *failure.request.values_of("--sysroot=")][-1]
    folders = glob.glob(f"{glob.escape(root)}/usr/lib/gcc/*/[0-9]*")
    folders.sort(key=lambda path: [int(x) for x in re.findall(r"\d+", os.path.basename(path))])
    whole = [x for x in folders if os.path.isdir(f"{root}/usr/include/c++/{os.path.basename(x)}")]
    if not folders:
        return "clang takes the C++ library from GCC, so install g++"
    if whole[-1:] == folders[-1:]:
        return None
    newest = os.path.basename(folders[-1])
    cure = (
        f"clang has chosen GCC {newest}, which has no C++ headers; install libstdc++-{newest}-dev"
    )
    return f"{cure}, or pass --gcc-install-dir={whole[-1]}" if whole else cure


def _vendors_option(failure: Failure) -> str | None:
    unknown = " ".join(
        re.findall(r"(?i)unknown (?:command line )?argument:? '(.*?)'", failure.said)
    )
    given = " ".join(failure.request.flags)
    is_rejected = not failure.said  # clang's driver has taken the whole command
    for option in _ONLY_AMDS.split():
        if option in unknown or (is_rejected and option[0] == "-" and option in given):
            cause = f"only AMD's own compiler has {option}, and this is {failure.llvm.name}"
            return f"{cause}; drop the option, or name AMD's in WAVECC_LLVM"
    return None


def _missing_translator(failure: Failure) -> str | None:
    if all(target.processor.name != "amdgcnspirv" for target in failure.request.targets):
        return None
    import shutil

    name = f"llvm-spirv-{failure.llvm.major}"
    if failure.llvm.tool("llvm-spirv") or shutil.which(name) or shutil.which("llvm-spirv"):
        return None
    return f"amdgcnspirv needs the program llvm-spirv; install {name}, or drop that target"


def _missing_linker(failure: Failure) -> str | None:
    import shutil

    chooses = any(flag.startswith(("-fuse-ld=", "--ld-path=")) for flag in failure.request.flags)
    if not failure.request.links or chooses or shutil.which("ld"):
        return None
    return "there is no linker named ld; install binutils, or pass -fuse-ld=lld"


def _missing_macro(failure: Failure) -> str | None:
    if not re.search(r"undeclared identifier '__AMDGCN_WAVEFRONT_SIZE(?:__)?'", failure.said):
        return None
    return "clang 22 has dropped that macro; use warpSize, or define it with -Xarch_<target> -D"


def _missing_module(failure: Failure) -> str | None:
    lacks = re.search(r"module '.*' not found|was compiled for the target", failure.said)
    if not lacks or not failure.request.compiles_hip or failure.request.has(Kind.SIDES):
        return None
    return (
        "a module that was built for the host cannot serve a GPU's pass; include a header instead"
    )


_CURES: tuple[Callable[[Failure], str | None], ...] = (
    _uncompiled_callee,
    _unlinked_device_code,
    _gcc_without_headers,
    _vendors_option,
    _missing_translator,
    _missing_linker,
    _missing_macro,
    _missing_module,
)


def notes(request: Request, llvm: Llvm, said: str) -> Iterator[Notice]:
    failure = Failure(request, llvm, _COLOURS.sub("", said))
    return (Notice("note", text) for cure in _CURES if (text := cure(failure)))

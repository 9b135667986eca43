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
_OTHER_LIBRARY = {"-stdlib=libc++", "-nostdinc++", "-nostdinc", "-nostdlibinc"}
_ONLY_AMDS = """amdgpu-coerce-illegal-types amdgpu-spill-cfi-saved-regs -famd-opt -fno-amd-opt
    -gheterogeneous-dwarf"""


class Failure(NamedTuple):
    request: Request
    llvm: Llvm
    said: str  # it lacks the words of a clang that took the whole command

    @property
    def is_in_source(self) -> bool:
        return bool(re.search(r"\d+ errors? generated", self.said))


def _uncompiled_callee(failure: Failure) -> str | None:
    """lld gives the symbols of a device's code that visibility."""
    request = failure.request
    undefined = re.findall(r"lld: error: undefined (?:hidden|protected) symbol: (.*)", failure.said)
    undefined += re.findall(
        r"(?:Unresolved extern function|undefined device symbol) '(.*?)'", failure.said
    )
    if not undefined or "error: linker command failed" in failure.said:  # that is the host's
        return None
    if all(name.startswith(("__ocml_", "__ockl_")) for name in undefined):
        is_cause = request.has(Kind.NO_DEVICE_LIBS)
        return "the device libraries define it, and -nogpulib leaves them out" if is_cause else None
    if request.is_relocatable:
        return "if one of the objects defines it for the device, compile that with -fgpu-rdc too"
    return "if another file defines it for the device, compile and link both with -fgpu-rdc"


def _unlinked_device_code(failure: Failure) -> str | None:
    request = failure.request
    if not request.links or request.is_relocatable or failure.is_in_source:
        return None
    from wavecc.binary import relocatable
    from wavecc.clang_driver import link_inputs

    words = (word for argument in request.arguments for word in argument.words)
    with contextlib.suppress(WaveccError, OSError):  # the linker has said what is wrong with it
        if objects := [*relocatable.objects_in(link_inputs.of(("", *words)))]:
            return f"link with -fgpu-rdc, as that flag has compiled {relocatable.listed(objects)}"
    return None


def _gcc_without_headers(failure: Failure) -> str | None:
    request = failure.request
    lacks = re.search(r"standard C\+\+ header|'(?:c[a-z]+|iostream|vector)' file not", failure.said)
    is_unheard = not failure.said and not request.links
    if not (lacks or is_unheard) or not _OTHER_LIBRARY.isdisjoint(request.flags):
        return None
    root = ["", *failure.request.values_of("--sysroot=")][-1]
    folders = glob.glob(f"{glob.escape(root)}/usr/lib/gcc/*/[0-9]*")
    folders.sort(key=lambda path: [int(x) for x in re.findall(r"\d+", os.path.basename(path))])
    whole = [x for x in folders if os.path.isdir(f"{root}/usr/include/c++/{os.path.basename(x)}")]
    if not folders:
        return "clang takes the C++ library from GCC, so install g++" if lacks else None
    chosen = [*folders, *request.values_of("--gcc-install-dir=")][-1].rstrip("/")
    newest = os.path.basename(chosen)
    if os.path.isdir(f"{chosen}/../../../../include/c++/{newest}") or chosen in whole:
        return None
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
        if option in unknown or (is_rejected and option in given and not _is_amds(failure.llvm)):
            cause = f"only AMD's own compiler has {option}, and this is {failure.llvm.name}"
            return f"{cause}; drop the option, or name AMD's in WAVECC_LLVM"
    return None


def _is_amds(llvm: Llvm) -> bool:
    return llvm.tool("amdclang") is not None or llvm.tool("amdllvm") is not None


def _missing_translator(failure: Failure) -> str | None:
    if failure.is_in_source or not failure.request.generates_device_code:
        return None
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
    if not failure.request.links or chooses or failure.is_in_source or shutil.which("ld"):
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
        "if that module was built for the host, no GPU's pass can use it; include a header instead"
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

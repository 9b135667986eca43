"""Comparing two objects: their device code, their host code, and the debug information of each."""

import contextlib
import os
import re
import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from wavecc.binary import Region, code_object, cubin, device_code, elf
from wavecc.binary.code_object import CodeObject, LoadedSymbol
from wavecc.binary.device_code import Image
from wavecc.binary.elf import Elf
from wavecc.binary.kernels import DESCRIPTOR_SUFFIX
from wavecc.binary.metadata import Metadata
from wavecc.compare import (
    contents,
    debug_entries,
    descriptions,
    dwarf_dump,
    line_tables,
    padding,
)
from wavecc.compare.contents import Contents, DevicePlaces
from wavecc.compare.descriptions import Descriptions
from wavecc.compare.host_contents import HostContents
from wavecc.compare.host_file import HostFile
from wavecc.compare.places import Places
from wavecc.errors import WaveccError
from wavecc.passes.variable_copies import LITERAL
from wavecc.toolchain import llvm_install, llvm_programs
from wavecc.toolchain.llvm_install import Llvm

KERNEL, FUNCTION, VARIABLE, CODE_OBJECT = "kernel", "function", "variable", "code object"
HOST_OBJECT, LINE_TABLE, DEBUG_ENTRY = "object", "line table", "debug entry"
HOST = "host"  # in the place of a target

_OURS, _THEIRS = "wavecc's object", "the other object"


class SymbolVerdict(NamedTuple):
    target: str
    kind: str
    symbol: str
    differences: tuple[str, ...]  # each gives our value first
    not_compared: str = ""  # why, if it was not


class _Debuggable(NamedTuple):
    data: bytes
    dwo: bytes
    places: Places


@contextlib.contextmanager
def _refusing_damage() -> Iterator[None]:
    """The readers follow an object's indices and offsets, which a sound compiler gets right."""
    try:
        yield
    except (LookupError, ValueError, OverflowError, struct.error) as error:
        raise WaveccError(f"cannot read one of the objects to compare: {error}") from error


@_refusing_damage()
def compare(
    ours: bytes,
    theirs: bytes,
    our_dwos: Mapping[str, bytes] | None = None,
    their_dwos: Mapping[str, bytes] | None = None,
    llvm: Llvm | None = None,
) -> list[SymbolVerdict]:
    """Returns all verdicts on two host objects. The files of split DWARF are given by target.

    Each symbol of the device code has a verdict. The host's code, and the line tables and debug
    entries of each target, have one for each difference, or else a single one with no symbol.
    """
    verdicts = compare_device_code(ours, theirs)
    if _is_bitcode(ours) or _is_bitcode(theirs):
        return verdicts
    llvm = llvm or llvm_install.find(os.environ)
    our_dwos, their_dwos = our_dwos or {}, their_dwos or {}
    left, right = _images(ours, _OURS), _images(theirs, _THEIRS)
    for target in left:
        pair = (left[target], right.get(target))
        if pair[1] and pair[0].format == pair[1].format == device_code.CODE_OBJECT:
            one = _of_device(pair[0], our_dwos.get(target, b""))
            other = _of_device(pair[1], their_dwos.get(target, b""))
            verdicts += _compare_debug(target, one, other, llvm)
    dwos = our_dwos.get(HOST, b""), their_dwos.get(HOST, b"")
    return [*verdicts, *_compare_hosts(ours, theirs, dwos, llvm)]


@_refusing_damage()
def compare_device_code(ours: bytes, theirs: bytes) -> list[SymbolVerdict]:
    if _is_bitcode(ours) or _is_bitcode(theirs):
        why = "with -flto it is bitcode, and its machine code shows only once it is linked"
        return [SymbolVerdict(HOST, HOST_OBJECT, "", (), why)]
    left, right = _images(ours, _OURS), _images(theirs, _THEIRS)
    verdicts: list[SymbolVerdict] = []
    for target in left | right:
        if target in left and target in right:
            verdicts += _compare_payloads(target, left[target], right[target])
        else:
            verdicts.append(SymbolVerdict(target, CODE_OBJECT, "", (_one_sided(target in left),)))
    return verdicts


def _is_bitcode(data: bytes) -> bool:
    return data.startswith(device_code.BITCODE_MAGICS)


def _compare_hosts(
    ours: bytes, theirs: bytes, dwos: tuple[bytes, bytes], llvm: Llvm
) -> Iterator[SymbolVerdict]:
    if not all(map(_is_host_object, (ours, theirs))):
        yield SymbolVerdict(HOST, HOST_OBJECT, "", (), "it is no relocatable object for x86-64")
        return
    files = HostFile(ours, _OURS), HostFile(theirs, _THEIRS)
    if files[0].outline() == files[1].outline() and dwos[0] == dwos[1]:
        yield SymbolVerdict(HOST, HOST_OBJECT, "", ())
        same = _Debuggable(ours, dwos[0], Places(()))
        yield from _compare_debug(HOST, same, same, llvm)
        return
    if not llvm.tool(llvm_programs.DISASSEMBLER):
        yield SymbolVerdict(HOST, HOST_OBJECT, "", (), f"LLVM has no {llvm_programs.DISASSEMBLER}")
        return
    mine, others = HostContents(files[0], llvm), HostContents(files[1], llvm)
    left, right = mine.by_name(), others.by_name()
    verdicts = [
        SymbolVerdict(HOST, FUNCTION if part.is_code else VARIABLE, name, differences)
        for name, part in (left | right).items()
        if (differences := tuple(_contents(left.get(name), right.get(name))))
    ]
    yield from verdicts or [SymbolVerdict(HOST, HOST_OBJECT, "", ())]
    one = _Debuggable(files[0].with_addresses(), dwos[0], mine.places)
    other = _Debuggable(files[1].with_addresses(), dwos[1], others.places)
    yield from _compare_debug(HOST, one, other, llvm)


def _is_host_object(data: bytes) -> bool:
    if not data.startswith(elf.SUPPORTED):
        return False
    file = Elf(Region.of_bytes(data, "an object"))
    return not file.is_linked and file.header.e_machine == "EM_X86_64"


def _of_device(image: Image, dwo: bytes) -> _Debuggable:
    code = code_object.read(image.data)
    places = DevicePlaces(code._replace(symbols=_as_if_whole(code)))
    return _Debuggable(image.data.head(image.data.size), dwo, places)


def _compare_debug(
    target: str, ours: _Debuggable, theirs: _Debuggable, llvm: Llvm
) -> Iterator[SymbolVerdict]:
    files = [Elf(Region.of_bytes(side.data, target)) for side in (ours, theirs)]
    if not any(file.named(".debug_line") or file.named(".debug_info") for file in files):
        return
    if not llvm.tool(llvm_programs.DWARF_DUMPER):
        yield SymbolVerdict(
            target, DEBUG_ENTRY, "", (), f"LLVM has no {llvm_programs.DWARF_DUMPER}"
        )
        return
    if not ours.dwo and dwarf_dump.is_skeleton(ours.data, llvm):
        yield SymbolVerdict(target, DEBUG_ENTRY, "", (), "its .dwo file was not given")
    if (ours.data, ours.dwo) == (theirs.data, theirs.dwo):
        yield from (SymbolVerdict(target, kind, "", ()) for kind in (LINE_TABLE, DEBUG_ENTRY))
        return
    (our_rows, our_files, our_entries) = _debug_information(ours, llvm)
    (their_rows, their_files, their_entries) = _debug_information(theirs, llvm)
    lines = _compare_descriptions(target, LINE_TABLE, our_rows, their_rows)
    for path, checksums in their_files.items():
        # A table has no checksums if one of its files lacks one, and ours may not list that file.
        if any(checksums) and checksums != our_files.get(path, checksums):
            lines.append(SymbolVerdict(target, LINE_TABLE, path, ("the file's checksum",)))
    yield from lines or [SymbolVerdict(target, LINE_TABLE, "", ())]
    entries = _compare_descriptions(target, DEBUG_ENTRY, our_entries, their_entries)
    yield from entries or [SymbolVerdict(target, DEBUG_ENTRY, "", ())]


def _debug_information(
    side: _Debuggable, llvm: Llvm
) -> tuple[Descriptions, dict[str, set[str]], Descriptions]:
    dump = dwarf_dump.read(side.data, side.dwo, llvm)
    rows = line_tables.by_function(dump, side.places)
    return rows, line_tables.checksums(dump), debug_entries.by_name(dump, side.places)


def _compare_descriptions(
    target: str, kind: str, ours: Descriptions, theirs: Descriptions
) -> list[SymbolVerdict]:
    verdicts = []
    for name in ours | theirs:
        if name not in ours or name not in theirs:
            verdicts.append(SymbolVerdict(target, kind, name, (_one_sided(name in ours),)))
        elif ours[name] != theirs[name]:
            difference = descriptions.difference(ours[name], theirs[name])
            verdicts.append(SymbolVerdict(target, kind, name, (difference,)))
    return verdicts


def _images(host_object: bytes, name: str) -> dict[str, Image]:
    units = device_code.units(Region.of_bytes(host_object, name))
    images = (image for unit in units for image in unit.images)
    return {f"{x.target} PTX" if x.format == device_code.PTX else x.target: x for x in images}


def _compare_payloads(target: str, ours: Image, theirs: Image) -> Iterator[SymbolVerdict]:
    if ours.format == theirs.format == device_code.CODE_OBJECT:
        yield from _compare_code(target, code_object.read(ours.data), code_object.read(theirs.data))
        return
    same = list(ours.data.chunks()) == list(theirs.data.chunks())
    kernels = []
    if ours.format == theirs.format == device_code.CUBIN:
        kernels = [*_compare_cubins(target, ours.data, theirs.data)]
    is_explained = same or any(kernel.differences for kernel in kernels)
    yield SymbolVerdict(target, CODE_OBJECT, "", () if is_explained else ("contents",))
    yield from kernels


def _compare_cubins(target: str, ours: Region, theirs: Region) -> Iterator[SymbolVerdict]:
    left, right = ({kernel.symbol: kernel for kernel in cubin.read(x)} for x in (ours, theirs))
    our_code, their_code = cubin.code_of(ours), cubin.code_of(theirs)
    for name in left | right:
        if name in left and name in right:
            one, other = (
                Contents(True, "", len(x[name]), x[name], ()) for x in (our_code, their_code)
            )
            differences = (
                *_contents(one, other),
                *_fields(left[name]._asdict(), right[name]._asdict()),
            )
        else:
            differences = (_one_sided(name in left),)
        yield SymbolVerdict(target, KERNEL, name, differences)


def _compare_code(target: str, ours: CodeObject, theirs: CodeObject) -> Iterator[SymbolVerdict]:
    yield SymbolVerdict(target, CODE_OBJECT, "", tuple(_fields(_header(ours), _header(theirs))))
    # After a split, literals lie in another order. What points to them is compared by their bytes.
    is_whole = not any(symbol.name.startswith(LITERAL) for symbol in ours.symbols + theirs.symbols)
    left, right = _by_name(ours, with_unnamed=is_whole), _by_name(theirs, with_unnamed=is_whole)
    kernels = ours.kernels | theirs.kernels
    for name in kernels:
        differences = list(_contents(left.get(name), right.get(name)))
        if name in ours.kernels and name in theirs.kernels:
            differences += _fields(ours.kernels[name], theirs.kernels[name])
            if left.get(name + DESCRIPTOR_SUFFIX) != right.get(name + DESCRIPTOR_SUFFIX):
                differences.append("kernel descriptor")
        else:
            differences = [_one_sided(name in ours.kernels)]
        yield SymbolVerdict(target, KERNEL, name, tuple(differences))
    for name, part in (left | right).items():
        if name.removesuffix(DESCRIPTOR_SUFFIX) not in kernels:
            kind = FUNCTION if part.is_code else VARIABLE
            yield SymbolVerdict(
                target, kind, name, tuple(_contents(left.get(name), right.get(name)))
            )


def _by_name(code: CodeObject, with_unnamed: bool) -> dict[str, Contents]:
    """Returns its parts, less the traces of a split.

    Literals have names then, local variables are hidden ones, and a callee has equal copies.
    """
    symbols = _as_if_whole(code)
    # This one is made from the code, and each unit starts it anew.
    sections = tuple(section for section in code.sections if section.name != ".eh_frame")
    parts = contents.by_name(code._replace(symbols=symbols, sections=sections))
    named = {symbol.name for symbol in symbols}
    kept = {}
    for name, part in parts.items():
        original = name.rstrip("'")
        is_copy = name != original and part.is_code
        is_copy = is_copy and not any(_contents(part, parts.get(original)))
        if not is_copy and (with_unnamed or original in named):
            kept[name] = part
    return kept


def _as_if_whole(code: CodeObject) -> tuple[LoadedSymbol, ...]:
    """Returns its symbols as they would be without a split."""
    texts = [section for section in code.sections if section.is_code]
    symbols = []
    for symbol in code.symbols:
        name, linkage = symbol.name, symbol.linkage.replace("local hidden", "local default")
        is_function = any(0 <= symbol.address - text.address < text.size for text in texts)
        if is_function and linkage.startswith("local"):  # joining units numbers their copies
            name = re.sub(r"(\.in)?\.\d+$", "", name)
        if re.fullmatch(r"__unnamed_\d+", name):  # each unit counts these anew
            name = f"(unnamed, of {symbol.size} bytes)"
        if not name.startswith(LITERAL):
            symbols.append(symbol._replace(name=name, linkage=linkage))
    return tuple(symbols)


def _header(code: CodeObject) -> Metadata:
    return {"ELF flags": hex(code.flags), "ABI version": code.abi_version, **code.metadata}


def _contents(ours: Contents | None, theirs: Contents | None) -> Iterator[str]:
    if ours is None or theirs is None:
        yield _one_sided(ours is not None)
        return
    if padding.is_all_that_differs(ours, theirs):
        return
    what = "code" if ours.is_code else "data"
    if ours.size != theirs.size:
        yield f"{what} of {ours.size} bytes against {theirs.size}"
    elif ours.data != theirs.data:
        pairs = enumerate(zip(ours.data, theirs.data, strict=False))
        yield f"{what} from byte {next((at for at, (a, b) in pairs if a != b), 0)}"
    elif ours.references != theirs.references:
        yield f"what the {what} refers to"
    if ours.linkage != theirs.linkage:
        yield f"linkage {ours.linkage} against {theirs.linkage}"


def _fields(ours: Metadata, theirs: Metadata) -> Iterator[str]:
    for key in ours | theirs:
        left, right, name = ours.get(key), theirs.get(key), str(key).lstrip(".")
        if left != right:
            is_long = isinstance(left, list | dict) or isinstance(right, list | dict)
            yield name if is_long else f"{name} {left} against {right}"


def _one_sided(is_ours: bool) -> str:
    return "only in wavecc's" if is_ours else "missing from wavecc's"

"""Comparing the device code of two objects, kernel by kernel."""

from collections.abc import Iterator
from typing import NamedTuple

from wavecc.binary import Region, code_object, device_code
from wavecc.binary.code_object import CodeObject
from wavecc.binary.device_code import Image
from wavecc.binary.kernels import DESCRIPTOR_SUFFIX
from wavecc.binary.metadata import Metadata
from wavecc.compare import contents
from wavecc.compare.contents import Contents
from wavecc.passes.variable_copies import LITERAL

KERNEL, FUNCTION, VARIABLE, CODE_OBJECT = "kernel", "function", "variable", "code object"


class SymbolVerdict(NamedTuple):
    target: str
    kind: str
    symbol: str
    differences: tuple[str, ...]  # each gives our value first


def compare(ours: bytes, theirs: bytes) -> list[SymbolVerdict]:
    """Returns a verdict on everything in the device code of two host objects."""
    left, right = _images(ours, "wavecc's object"), _images(theirs, "the other object")
    verdicts: list[SymbolVerdict] = []
    for target in left | right:
        if target in left and target in right:
            verdicts += _compare_payloads(target, left[target], right[target])
        else:
            verdicts.append(SymbolVerdict(target, CODE_OBJECT, "", (_one_sided(target in left),)))
    return verdicts


def _images(host_object: bytes, name: str) -> dict[str, Image]:
    units = device_code.units(Region.of_bytes(host_object, name))
    return {image.target: image for unit in units for image in unit.images}


def _compare_payloads(target: str, ours: Image, theirs: Image) -> Iterator[SymbolVerdict]:
    if ours.format == theirs.format == device_code.CODE_OBJECT:
        yield from _compare_code(target, code_object.read(ours.data), code_object.read(theirs.data))
    else:  # SPIR-V
        same = list(ours.data.chunks()) == list(theirs.data.chunks())
        yield SymbolVerdict(target, CODE_OBJECT, "", () if same else ("contents",))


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
    symbols = tuple(
        symbol._replace(linkage=symbol.linkage.replace("local hidden", "local default"))
        for symbol in code.symbols
        if not symbol.name.startswith(LITERAL)
    )
    # This one is made from the code, and each unit starts it anew.
    sections = tuple(section for section in code.sections if section.name != ".eh_frame")
    parts = contents.by_name(code._replace(symbols=symbols, sections=sections))
    named = {symbol.name for symbol in symbols}
    kept = {}
    for name, part in parts.items():
        original = name.rstrip("'")
        is_copy = name != original and part.is_code and part == parts.get(original)
        if not is_copy and (with_unnamed or original in named):
            kept[name] = part
    return kept


def _header(code: CodeObject) -> Metadata:
    return {"ELF flags": hex(code.flags), "ABI version": code.abi_version, **code.metadata}


def _contents(ours: Contents | None, theirs: Contents | None) -> Iterator[str]:
    if ours is None or theirs is None:
        yield _one_sided(ours is not None)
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
        left, right, name = ours.get(key), theirs.get(key), key.lstrip(".")
        if left != right:
            is_long = isinstance(left, list | dict) or isinstance(right, list | dict)
            yield name if is_long else f"{name} {left} against {right}"


def _one_sided(is_ours: bool) -> str:
    return "only in wavecc's" if is_ours else "missing from wavecc's"

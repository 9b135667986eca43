"""A kernel's instructions as text, and as JSON."""

import linecache
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from wavecc.isa import Function, Instruction, Kernel, differences, kinds
from wavecc.isa.differences import CHANGED, Difference
from wavecc.report.resources import Row

_COMMENT_COLUMN, _LONGEST_SOURCE = 64, 160
_MANGLED = re.compile(r"(?<= )_Z[\w.$]+")


def symbols_in_operands(kernels: Iterable[Kernel]) -> set[str]:
    named = (x for k in kernels for f in k.functions for x in f.instructions if x.text != x.raw)
    texts = (text for instruction in named for text in (instruction.text, *instruction.aliases))
    return {symbol for text in texts for symbol in _MANGLED.findall(text)}


def listing(kernel: Kernel, names: Mapping[str, str], with_source: bool) -> Iterator[str]:
    """`names` has a name for the symbol of each function, and for those in operands."""
    row = kernel.row
    yield f"{names[row.symbol]} on {row.target}, in {row.file}"
    yield f"  {_resources(row)}"
    for function in kernel.functions:
        yield ""
        if function.symbol != row.symbol:
            yield f"Its callee {names[function.symbol]}"
        yield from _instructions(function, names, with_source)
        yield ""
        yield f"  {len(function.instructions)} instructions: {_summed(function.counts)}"
        if spills := function.spill_counts:
            yield f"  Among them: {', '.join(f'{count} {name}' for name, count in spills.items())}"
    yield ""


def difference(found: Difference, names: Mapping[str, str]) -> Iterator[str]:
    before, after, row = found.before, found.after, found.kernel.row
    yield f"{found.verdict}: {names[row.symbol]} on {row.target}"
    if before and after and found.verdict == CHANGED:
        if figures := differences.of_figures(before, after):
            yield f"  {figures}"
        old, new = counts(before), counts(after)
        moved = [f"{x} {old[x]} -> {new[x]}" for x in kinds.NAMES if old[x] != new[x]]
        moved.insert(0, f"instructions {old.total()} -> {new.total()}")
        yield f"  {', '.join(moved) if found.lines else 'The instructions are the same.'}"
        for symbol, lines in found.lines.items():
            if symbol != row.symbol:
                yield f"Its callee {names[symbol]}"
            yield from (_with_names(line, names) for line in lines)
    yield ""


def counts(kernel: Kernel) -> Counter[str]:
    return sum((function.counts for function in kernel.functions), Counter())


def as_json(kernel: Kernel, names: Mapping[str, str]) -> dict[str, object]:
    functions = [
        {
            "name": names[function.symbol],
            "symbol": function.symbol,
            "kinds": function.counts,
            "instructions": [*map(_instruction_as_json, function.instructions)],
        }
        for function in kernel.functions
    ]
    return kernel.row.as_json() | {"functions": functions}


def _instruction_as_json(instruction: Instruction) -> dict[str, object]:
    fields = instruction._asdict()
    del fields["aliases"]
    return fields


def difference_as_json(found: Difference) -> dict[str, object]:
    row = found.kernel.row
    sides = {"before": found.before, "after": found.after}
    return {
        "name": row.name,
        "symbol": row.symbol,
        "target": row.target,
        "verdict": found.verdict,
        **{key: x and x.row.as_json() | {"kinds": counts(x)} for key, x in sides.items()},
        "lines": found.lines,
    }


def _resources(row: Row) -> str:
    scratch = f"{row.scratch}{'+' if row.dynamic_stack else ''}"
    waves = f", {row.occupancy} of {row.max_occupancy} waves" if row.max_occupancy else ""
    registers = f"{row.vgprs} VGPRs ({row.vgpr_spills} spilled), {row.sgprs} SGPRs"
    return f"{registers} ({row.sgpr_spills} spilled), scratch {scratch}, LDS {row.lds}{waves}"


def _summed(by_kind: Counter[str]) -> str:
    return ", ".join(f"{count} {kind}" for kind, count in by_kind.most_common())


def _with_names(text: str, names: Mapping[str, str]) -> str:
    return _MANGLED.sub(lambda symbol: names.get(symbol[0], symbol[0]), text)


def _instructions(function: Function, names: Mapping[str, str], with_source: bool) -> Iterator[str]:
    place = ""
    seen: set[str] = set()
    for instruction in function.instructions:
        if instruction.label:
            seen.add(instruction.label)
            yield f"{instruction.label}:"
        if with_source and instruction.place not in ("", place):
            place = instruction.place
            yield _source_line(place)
        line = f"  {instruction.offset:5x}  {_with_names(instruction.text, names)}"
        is_loop = instruction.kind == "branch" and instruction.text.rpartition(" ")[2] in seen
        comment = "back" if is_loop else instruction.spill
        yield f"{line:{_COMMENT_COLUMN}} ; {comment}" if comment else line


def _source_line(place: str) -> str:
    path, _, number = place.rpartition(":")
    text = linecache.getline(path, int(number)) if os.path.isfile(path) else ""
    return (
        f"; {os.path.basename(path)}:{number}  {' '.join(text.split())[:_LONGEST_SOURCE]}".rstrip()
    )

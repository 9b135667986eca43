"""The description of a module that the runtime reads, as IR text. runtime/abi.h has its layout."""

import itertools
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from wavecc.llvm import demangling, edits
from wavecc.llvm.demangling import readable
from wavecc.llvm.ir import Module
from wavecc.llvm.values import Function, Global, Linkage, Variable
from wavecc.passes import launch_bounds
from wavecc.passes.lds import placing
from wavecc.simulate.lds import Declared
from wavecc.simulate.rewriter import Rewritten

_VERSION = 2
_ANNOUNCE = "wavecc_link_this_with_gpu_simulate"
_ARGUMENT_ALIGNMENT = 64
_GAP = 256
_LIBRARY_STACK, _RECURSION_STACK, _MOST_CALL_STACK = 64 << 10, 128 << 10, 2 << 20
_NO_ROW = 1 << 24  # beyond any table, so reading it is reported


class Target(NamedTuple):
    name: str
    wave_size: int
    lds_limit: int


class ProgramSymbols(NamedTuple):
    static_lds: Mapping[Function, int]  # by kernel
    declared: Sequence[Declared]
    variables: Sequence[Variable]
    callees: Sequence[Global]


def describe(module: Module, target: Target, symbols: ProgramSymbols, rewritten: Rewritten) -> str:
    """All symbols also become the module's own, or they would clash with the host's."""
    table = _Table(module)
    kernels = [table.kernel(kernel, size) for kernel, size in symbols.static_lds.items()]
    variables = [table.variable(in_lds.symbol, "0", in_lds.size) for in_lds in symbols.declared]
    for variable in symbols.variables:
        name, size = variable.name, module.size_of(variable.value_type)
        variables.append(table.variable(name, table.address(variable), size))
        table.isolate(variable)
    callees = [
        [f"i64 {table.address(callee)}", f"i64 {rewritten.signatures.get(callee.value_type, -1)}"]
        for callee in symbols.callees
    ]
    for symbol in (*module.definitions(), *module.aliases()):
        table.adopt(symbol)

    frame = max(rewritten.frames.values(), default=0)
    calls = sum(size for code, size in rewritten.frames.items() if code not in symbols.static_lds)
    stack = 2 * frame + min(calls, _MOST_CALL_STACK) + _RECURSION_STACK + _LIBRARY_STACK
    numbers = (_VERSION, target.wave_size, target.lds_limit, frame, stack, int(rewritten.polls))
    counts = map(len, (kernels, variables, callees))
    arrays = map(table.array, (kernels, variables, callees))
    fields = (*_words(*numbers, *counts), table.string(target.name), *arrays)
    return table.finish([*fields, *table.places(rewritten.places)])


def _words(*numbers: int) -> list[str]:
    return [f"i32 {number}" for number in numbers]


class _Table:
    """Values are written as `type value`."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._lines: list[str] = []
        self._names: dict[Global, str] = {}
        self._kept: list[str] = []

    def adopt(self, symbol: Global) -> str:
        if symbol not in self._names:
            name = f"gpu.{len(self._names)}.{re.sub(r'[^A-Za-z0-9_]', '_', symbol.name[:200])}"
            symbol.relink(Linkage.INTERNAL)
            symbol.rename(name)
            self._names[symbol] = f"@{name}"
        return self._names[symbol]

    def isolate(self, variable: Variable) -> None:
        """The variable gets a gap after it, so that an access past its end lands in no other."""
        is_zero = edits.is_zero(variable.initialiser or variable)
        section = f"{'.bss' if is_zero else '.data'}.gpu.{len(self._kept)}"
        edits.make_writable(variable, section)
        self._keep(f'[{_GAP} x i8] zeroinitializer, section "{section}"')

    def _keep(self, value: str) -> None:
        self._kept.append(f"@kept.{len(self._kept)}")
        self._lines.append(f"{self._kept[-1]} = private global {value}")

    def address(self, symbol: Global) -> str:
        return f"ptrtoint ({symbol.type.text} {self.adopt(symbol)} to i64)"

    def constant(self, value: str) -> str:
        name = f"@table.{len(self._lines)}"
        self._lines.append(f"{name} = private constant {value}")
        return f"ptr {name}"

    def string(self, text: str) -> str:
        data = os.fsencode(text) + b"\0"
        escaped = re.sub(rb"[^ !#-Z^-~]", lambda match: b"\\%02X" % match[0][0], data).decode()
        return self.constant(f'[{len(data)} x i8] c"{escaped}"')

    def array(self, rows: Sequence[Sequence[str]]) -> str:
        if not rows:
            return "ptr null"
        kind = _struct_type(rows[0])
        items = ", ".join(f"{kind} {{ {', '.join(row)} }}" for row in rows)
        return self.constant(f"[{len(rows)} x {kind}] [{items}]")

    def places(self, by_site: Sequence[str]) -> list[str]:
        distinct = list(dict.fromkeys(by_site))
        starts = itertools.accumulate((len(os.fsencode(text)) + 1 for text in distinct), initial=0)
        start_of = dict(zip(distinct, starts, strict=False))
        offsets = ", ".join(_words(*map(start_of.__getitem__, by_site)))
        table = self.constant(f"[{len(by_site)} x i32] [{offsets}]")
        return [table, self.string("\0".join(distinct))]

    def variable(self, symbol: str, address: str, size: int) -> list[str]:
        name = demangling.demangle(symbol)
        return [self.string(symbol), self.string(name), f"i64 {address}", f"i64 {size}"]

    def kernel(self, kernel: Function, static_lds: int) -> list[str]:
        names = [self.string(kernel.name), self.string(readable(kernel))]
        row = kernel.tag(placing.KERNEL_ID)
        # With this attribute, the GPU's kernel would not pass its row to its callees.
        row = _NO_ROW if row is None or kernel.attribute(placing.NO_KERNEL_ID) == "" else row
        limits = (launch_bounds.bound_of(kernel), static_lds, row)
        entry, arguments, size = self._entry(kernel)
        return [*names, entry, self.array(arguments), *_words(len(arguments), size, *limits)]

    def _entry(self, kernel: Function) -> tuple[str, list[list[str]], int]:
        """Returns a function that calls the kernel with arguments in a buffer, and their layout."""
        body, passed, layout, end = [], [], [], 0
        for index, parameter in enumerate(kernel.parameters()):
            held, kind = kernel.parameter_type(index, "byref"), parameter.type.text
            size = self._module.stored_size_of(held or parameter.type)
            start = end + -end % _ARGUMENT_ALIGNMENT
            body.append(f"%at{index} = getelementptr i8, ptr %buffer, i32 {start}")
            if held:
                body.append(f"%value{index} = addrspacecast ptr %at{index} to {kind}")
            else:
                body.append(f"%value{index} = load {kind}, ptr %at{index}")
            passed.append(f"{kind} %value{index}")
            layout.append(_words(start, size))
            end = start + size
        edits.make_ordinary(kernel)
        name = self.adopt(kernel)
        body += [f"call void {name}({', '.join(passed)})", "ret void"]
        self._lines += [f"define internal void {name}.entry(ptr %buffer) {{", *body, "}"]
        return f"ptr {name}.entry", layout, end

    def finish(self, fields: Sequence[str]) -> str:
        module = self.constant(f"{_struct_type(fields)} {{ {', '.join(fields)} }}")
        # llvm.global_ctors would go to .ctors, which only GNU ld runs in order with the host's.
        self._keep('ptr @gpu.announce, section ".init_array", align 8')
        kept = f"[{len(self._kept)} x ptr] [{', '.join(f'ptr {name}' for name in self._kept)}]"
        return "\n".join(
            [
                *self._lines,
                f"declare void @{_ANNOUNCE}(ptr)",
                f"define internal void @gpu.announce() {{ call void @{_ANNOUNCE}({module})",
                "ret void }",
                f'@llvm.compiler.used = appending global {kept}, section "llvm.metadata"\n',
            ]
        )


def _struct_type(fields: Iterable[str]) -> str:
    return f"{{ {', '.join(field.partition(' ')[0] for field in fields)} }}"

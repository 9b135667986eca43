"""`wavetool isa`"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from wavecc.binary import printable
from wavecc.binary.kernel_names import without_cuid, written
from wavecc.errors import WaveccError
from wavecc.isa import Kernel, differences, printing
from wavecc.isa.addresses import stable_symbol
from wavecc.isa.finding import Finder
from wavecc.report import names, short_names
from wavecc.tool import inputs, output
from wavecc.toolchain import llvm_install


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--kernel GLOB] [OPTIONS] (PATH... | -- COMPILE_ARGUMENTS...)"
    inputs.add_paths(parser)
    inputs.add_target_filter(parser)
    add = parser.add_argument
    add(
        "--kernel",
        action="append",
        default=[],
        metavar="GLOB",
        help="only these, by name or symbol",
    )
    add(
        "--against", metavar="PATH", help="show what has changed since this build, and exit 1 if so"
    )
    add("--no-source", action="store_true", help="leave out the lines of the source")


def run(arguments: argparse.Namespace, environ: Mapping[str, str]) -> int:
    finder = Finder(arguments.kernel, llvm_install.find(environ), environ)
    reader = inputs.Reader(inputs.targets(arguments.target, "--target"))
    if arguments.has_command:
        from wavecc.tool import isa_builds

        kernels = isa_builds.kernels(arguments, finder, environ)
    else:
        kernels = finder.kernels(reader.machine_code(arguments.paths))
    is_compared = arguments.against is not None
    earlier = finder.kernels(reader.machine_code([arguments.against])) if is_compared else []
    if reader.failed:
        return output.BAD_INPUT
    _check(finder, [*kernels, *earlier], arguments.kernel)
    if is_compared:
        shown = _shown([*kernels, *earlier], finder, environ)
        return _compare(earlier, kernels, shown, arguments.json)
    if arguments.json:
        whole = names.readable((x.symbol for kernel in kernels for x in kernel.functions), environ)
        output.print_json_rows("kernels", (printing.as_json(x, whole) for x in kernels), {})
    elif not kernels:
        print("There are no kernels.")
    else:
        shown = _shown(kernels, finder, environ)
        for kernel in kernels:
            _print(printing.listing(kernel, shown, not arguments.no_source))
    return output.YES


def _shown(kernels: Sequence[Kernel], finder: Finder, environ: Mapping[str, str]) -> dict[str, str]:
    """Returns the short name of each symbol. Copies of a function share one."""
    callees = {function.symbol for kernel in kernels for function in kernel.functions[1:]}
    stable = {x: stable_symbol(x) for x in callees | printing.symbols_in_operands(kernels)}
    whole = {x: written(x, name) for x, name in names.readable(stable.values(), environ).items()}
    of_others = short_names.of_others(whole.values())
    of_kernels = short_names.of(map(without_cuid, finder.names))
    shown = {symbol: of_others[whole[stable[symbol]]] for symbol in stable}
    return shown | {x.row.symbol: of_kernels[without_cuid(x.row.name)] for x in kernels}


def _check(finder: Finder, kernels: Sequence[Kernel], globs: Sequence[str]) -> None:
    if finder.cubins:
        message = f"{finder.cubins[0]} has code for NVIDIA's GPUs, which LLVM cannot disassemble"
        if not kernels:
            raise WaveccError(message, "'wavetool extract' writes it out for NVIDIA's nvdisasm")
        output.warn(message)
    if globs and not kernels:
        raise WaveccError("--kernel matches no kernel; 'wavetool report' lists them")


def _compare(
    before: Sequence[Kernel], after: Sequence[Kernel], shown: Mapping[str, str], as_json: bool
) -> int:
    found = [*differences.between(before, after)]
    verdicts = Counter(difference.verdict for difference in found)
    same = verdicts.pop(differences.SAME, 0)
    if as_json:
        rows = map(printing.difference_as_json, found)
        output.print_json_rows("kernels", rows, {"same": not verdicts})
    else:
        for difference in found:
            if difference.verdict != differences.SAME:
                _print(printing.difference(difference, shown))
        others = "".join(f"; {count} {verdict}" for verdict, count in verdicts.items())
        print(f"{same} of {len(found)} kernels are the same{others}.")
    return output.NO if verdicts else output.YES


def _print(lines: Iterable[str]) -> None:
    sys.stdout.writelines(f"{printable(line)}\n" for line in lines)

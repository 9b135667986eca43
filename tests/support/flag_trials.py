"""Compiling one program under any flags, by wavecc and by plain clang."""

import functools
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import option_lists
from differential import diagnostics, small_sdk
from harness import HOME, ROOT, hooked, llvm_tool
from journal import Journal

from wavecc.binary import Region, device_code
from wavecc.compare import comparison

SOURCE = ROOT / "tests/inputs/programs/varied.hip"
# With this, each kernel of a small file gets a unit of its own.
ALWAYS_SPLIT = """from wavecc.backend import batching
batching.LEAST_TO_SPLIT = batching._BATCH_OF_LIGHT = batching._BATCH_OF_HEAVY = 0"""

# They have the time or a temporary file's name in their output, or wait for something.
_VARYING = re.compile(
    r"time|stat|trace$|print|dump|^-+(v|verbose|###|H|help.*|version|MJ)$|interactive|view|dot"
    r"|save-temps|cdb|reproducer|embed-bitcode|gcodeview|debug-pass|debugify|bisect|verbose"
    r"|show-includes"  # each pass prints these, and we show a diagnostic once
    r"|wchar-type|ptrauth-calls|split-stack|^-pg|fmemory-profile"  # their errors have addresses
    r"|short-wchar"  # and this one's has freed memory
    r"|forcezero"  # it parts the instructions by which the comparison knows an address
)
_LAST_WORD = re.compile(r"(?m)^.*: error: .* command failed.*\n")  # which only clang's driver adds
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_SCRATCH_FILE = re.compile(r"/wavecc-[0-9a-f]+\S*")  # which lld names in its errors
_OF_OTHER_TARGETS = re.compile(
    r"aarch64|arm|hexagon|x86|ppc|riscv|mips|wasm|bpf|loongarch|systemz|sparc|lanai|msp430|avr|spirv"
    r"|nvptx|r600|sve|hvx|[amt]san|dfsan|memprof|sanitizer|sample|pgo"
)


@functools.cache
def options_of(program):
    """Returns each option of the driver or of cc1 that needs no value or has a list of them."""
    drawn = []
    for option in option_lists.of_llvm(HOME.packages):
        if program in option["programs"]:
            is_flag = option["kind"] == option_lists.FLAG
            is_joined = option["kind"] in (option_lists.JOINED, option_lists.COMMA_JOINED)
            values = [""] if is_flag else option["choices"] if is_joined else []
            drawn += (name + value for name in option["spellings"] for value in values)
    return sorted(word for word in drawn if not _VARYING.search(word))


@functools.cache
def llvm_switches():
    """Returns each of LLVM's options that takes no value, both on and off. lld must know it too."""
    programs = ((llvm_tool("clang"), "-cc1"), (llvm_tool("lld"), "-flavor", "gnu"))
    texts = (subprocess.check_output((*x, "-mllvm", "-help-hidden"), text=True) for x in programs)
    names = sorted(set.intersection(*({*re.findall(r"(?m)^  --([-\w]+) +- ", x)} for x in texts)))
    wanted = (x for x in names if not _VARYING.search(f"-{x}") and not _OF_OTHER_TARGETS.search(x))
    return [f"-{name}={value}" for name in wanted for value in (0, 1)]


class Trial:
    """All three compiles run in one folder, so that paths are the same."""

    def __init__(self, work, sdk, is_split=False):
        self._work, self._sdk = work, sdk
        self._program = hooked("wavecc", ALWAYS_SPLIT) if is_split else ("wavecc",)
        self.journals = []  # of wavecc's first compile, and of its second

    def is_accepted(self, *flags):
        return self._run(("-###", *flags), WAVECC_PASSTHROUGH=1)["status"] == 0

    def differences(self, *flags):
        """Returns what differs from clang's in a first compile, or from that in a second."""
        clangs, results, self.journals = self._run(flags, WAVECC_PASSTHROUGH=1), [], []
        self.status = clangs["status"]
        for _ in range(2):
            results.append(self._run(flags, WAVECC_JOURNAL=(path := self._work.new_journal())))
            self.journals.append(Journal.read(path))
        if "PLEASE submit a bug report" in clangs["stderr"]:  # we word a crash in our own way
            return [] if results[0]["status"] else ["only clang has crashed"]
        return [*self._against(clangs, results[0]), *self._against(results[0], results[1])]

    def of_each(self, options):
        """Yields each option, given as its words, that fails, leaves a fast path or differs.

        They are tried together, and parted until none can hide another.
        """
        differences = self.differences(*(word for option in options for word in option))
        reasons = {x["why"] for journal in self.journals for x in journal if "why" in x}
        reasons -= {"first_request", "not_edited_yet"}
        if len(options) == 1 and (differences or self.status or reasons):
            yield options[0], differences, reasons
        elif differences or self.status or reasons:
            for part in (options[: len(options) // 2], options[len(options) // 2 :]):
                yield from self.of_each(part)

    def _run(self, flags, **variables):
        shutil.copy(SOURCE, self._work.folder)
        argv = (*self._program, small_sdk.FLAG, "-cuid=test", "--offload-arch=gfx90a", *flags)
        child = self._work.start(*argv, "-c", SOURCE.name, ROCM_PATH=self._sdk, **variables)
        stdout, stderr = child.communicate(timeout=180)
        assert "Traceback" not in stderr, (flags, stderr)
        result = {"status": child.returncode, "stdout": stdout, "stderr": stderr}
        for path in self._work.folder.iterdir():
            if path.is_file():
                result[Path(path.name)] = path.read_bytes()
                path.unlink()
        return result

    def _against(self, expected, actual):
        for name in {**expected, **actual}:
            one, other = expected.get(name), actual.get(name)
            if name == "stderr":
                plain = (_COLOUR.sub("", x) for x in (one, other))
                texts = (_SCRATCH_FILE.sub("", _LAST_WORD.sub("", x)) for x in plain)
                one, other = map(diagnostics.distinct, texts)
            if one == other:
                continue
            if expected["status"] and other is None:  # we leave nothing of a failed compile
                continue
            if not isinstance(name, Path) or one is None or other is None:
                yield f"{name}: {str(one)[:400]} != {str(other)[:400]}"
            elif name.suffix == ".o" and one.startswith(b"\x7fELF"):
                yield from _in_objects(one, other)
            elif name.suffix != ".d":  # ours lists what any pass has read
                yield f"{name} differs"


def _in_objects(expected, actual):
    verdicts = comparison.compare(actual, expected)
    if any(x.kind == comparison.CODE_OBJECT and x.differences == ("contents",) for x in verdicts):
        verdicts = [x for x in verdicts if x.kind != comparison.CODE_OBJECT]
        verdicts += comparison.compare_device_code(_linked(actual), _linked(expected))
    for verdict in verdicts:
        is_copy = verdict.kind == comparison.FUNCTION and verdict.symbol.endswith("'")
        if verdict.differences and not is_copy:
            yield f"{verdict.target}, {verdict.symbol}: {', '.join(verdict.differences)}"


def _linked(relocatable):
    """Our bitcode has its definitions in another order, so only a link shows if it is clang's."""
    ((image,),) = (unit.images for unit in device_code.units(Region.of_bytes(relocatable, "a.o")))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.bc").write_bytes(image.data.head(image.data.size))
        flags = ("-flavor", "gnu", "-shared", "-plugin-opt=mcpu=gfx90a", "a.bc")
        subprocess.run((llvm_tool("lld"), *flags), cwd=folder, check=True)
        return Path(folder, "a.out").read_bytes()

"""What our back end must do to stand in for an lld that is given bitcode."""

import re

from wavecc.backend import CodegenOptions, remarks
from wavecc.clang_driver import clang_command
from wavecc.clang_driver.clang_jobs import Argv
from wavecc.clang_driver.job_graph import values_of
from wavecc.errors import Declined, Why
from wavecc.frontend import Cc1
from wavecc.settings import TargetTuning, knobs

_OPTION = "-plugin-opt="
_USUAL = re.compile(
    r"-flavor|gnu|-m|elf64_amdgpu|-shared|--no-undefined|--lto-(?:partitions=|CGO)\d+"
    r"|-plugin-opt=(?:-.*|mcpu=.*|O[0-3])|--fat-lto-objects|--compress-debug-sections=\w+"
    r"|--(?:no-)?whole-archive"
)
# Our back end lacks these, and lld sets them whether it is asked or not.
_SECTIONS = ("-function-sections=1", "-data-sections=1")


class LtoLink:
    """`lld` has no inputs and no output."""

    def __init__(
        self, lld: Argv, triple: str, tuning: TargetTuning, clang: str, output: str
    ) -> None:
        self._lld = lld
        # A bound is for the files of one command, and a library's kernels may need larger blocks.
        self.tuning = tuning._replace(flags=knobs.without(tuning.flags, knobs.BOUND))
        self.untuned = _as_cc1(lld, triple, clang, output)
        self.job = clang_command.tuned_job(self.untuned, self.tuning._replace(entries=()))
        added = self.job.values("-mllvm")[len(self.untuned.values("-mllvm")) :]
        self.tuning_for_lld = tuple(_OPTION + option for option in added)

    def completed(self, options: CodegenOptions | Declined) -> CodegenOptions | Declined:
        """Takes the options of `untuned`."""
        if isinstance(options, Declined):
            return options
        if word := next((x for x in self._lld[1:] if not _USUAL.fullmatch(x)), None):
            return Declined(Why.UNHANDLED_LINKER_FLAG, word)
        partitions = ["1", *values_of(self._lld, "--lto-partitions=")][-1]
        return options._replace(is_partitioned=partitions != "1")


def _as_cc1(lld: Argv, triple: str, clang: str, output: str) -> Cc1:
    """Returns the job that would set up the optimiser and the code generator as these flags do."""
    words, level = ["-triple", triple, "-emit-obj", "-discard-value-names"], "O2"
    words += ["-mrelocation-model", "pic", "-pic-level", "2"]
    for option in values_of(lld, _OPTION):
        name, _, value = option.partition("=")
        if name == "mcpu":
            words += ["-target-cpu", value]
        elif name == "-mattr":
            words += [word for feature in value.split(",") for word in ("-target-feature", feature)]
        elif name in remarks.FLAGS:
            words.append(f"{remarks.FLAGS[name]}={value}")
        elif name.startswith("-") and option not in _SECTIONS:
            words += ["-mllvm", option]
        elif name.startswith("O"):
            level = name
    if level > "O1":
        words += ["-vectorize-loops", "-vectorize-slp"]
    return Cc1(clang, (), output, "ir", "").adding(f"-{level}", *words)

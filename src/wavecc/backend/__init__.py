"""The back end takes device bitcode to an object, through libLLVM.

This module has its jobs and their outcomes as plain data, so a cached compile loads no more of it.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from wavecc.passes import Bounds, Callers, Cut, Decision, Passed
from wavecc.settings.knobs import UNTUNED, Setting, Tuning
from wavecc.targets import Platform, platform_of

# The stages. Under -fgpu-rdc, code is optimised in each object, and again when they are merged.
WHOLE, BEFORE_LINK, LINK = "whole", "before the link", "link"
# The halves of the back end, and the phases of `pass_table` with which each ends.
OPTIMISER, CODE_GENERATOR = "optimiser", "code generator"
LDS_OVERFLOW = "local memory ("  # so begins LLVM's error


class Subtarget(NamedTuple):
    cpu: str
    features: str = ""


class Kinship(NamedTuple):
    """Under which names a processor's work is done, so that similar ones find it done."""

    split_as: str
    optimised_as: str  # the first of its family
    generated_as: str  # the first of its class


class CodegenOptions(NamedTuple):
    """The optimiser and the code generator, as a device cc1 job would have set them up."""

    triple: str  # it names no processor
    cpu: str
    features: str
    level_name: str  # of LLVM's pipeline
    level: int  # of the code generator
    unroll_loops: bool
    fuse_everywhere: bool
    discard_value_names: bool
    llvm_options: tuple[str, ...]
    is_required: bool  # plain clang cannot take our place
    clang_generates_code: bool
    remarks: tuple[str, ...]
    has_debug_information: bool
    stage: str = WHOLE
    is_before_lto: bool = False  # clang leaves the last passes to the link
    keeps_names: bool = False  # of private symbols in bitcode, as its code object may show them
    is_linked_by_us: bool = False  # at once, so that its units need not be one module until then
    is_partitioned: bool = False  # lld would generate the code in several parts
    splits_dwarf: bool = False
    compresses_dwarf: bool = False
    tracks_assignments: bool = True  # for debug information
    named_files: tuple[tuple[str, str], ...] = ()  # by `llvm_options`, each with its digest

    @property
    def platform(self) -> Platform:
        return platform_of(self.triple)

    @property
    def subtarget(self) -> Subtarget:
        return Subtarget(self.cpu, self.features)

    @property
    def joins_units(self) -> bool:
        """Returns whether units come out as bitcode, to be joined before code is generated."""
        return self.platform.joins_units or self.splits_dwarf  # a target has one .dwo

    @property
    def leaves_code_to_link(self) -> bool:
        """Returns whether the output is one module of bitcode, for the device link."""
        return self.stage == BEFORE_LINK

    @property
    def shows_checksums(self) -> bool:
        """Returns whether source files' checksums can be found again in what a unit becomes."""
        is_ours_to_end = self.is_linked_by_us or not self.leaves_code_to_link
        return is_ours_to_end and not self.platform.joins_units

    @property
    def is_device_link(self) -> bool:
        """Returns whether the input is merged from objects, whose compiles have had their say."""
        return self.stage == LINK

    @property
    def pipeline(self) -> str:
        return f"lto<{self.level_name}>" if self.is_device_link else self.first_pipeline

    @property
    def first_pipeline(self) -> str:
        """Returns LLVM's pipeline for code that has not been optimised yet."""
        name = "lto-pre-link" if self.is_before_lto else "default"
        if not self.level or not self.tracks_assignments:
            return f"{name}<{self.level_name}>"
        # clang puts assignment tracking for debug information ahead of LLVM's pipeline.
        return f"function(declare-to-assign),{name}<{self.level_name}>"


class Unit(NamedTuple):
    """The kernels of a module that are compiled together, and how."""

    tuning: Tuning = UNTUNED
    bounds: Mapping[str, int | None] | None = None  # by kernel, unless the front end has set them
    waves: Mapping[str, Setting] = UNTUNED
    cut: Cut | None = None  # if the module is split
    is_deferred: bool = False  # the device link is to optimise it
    overruled: tuple[str, ...] = ()  # the `-mllvm` options that the settings file outranks here
    # In place of the cut, once all units are optimised. They are by the function that they call.
    callers: Mapping[str, Callers] | None = None


class BackEndJob(NamedTuple):
    libllvm: str
    options: CodegenOptions
    bitcode: str
    output: str
    unit: Unit = Unit()  # only the divider fills this in
    keeps_bitcode: bool = False
    halves: tuple[str, ...] = (OPTIMISER, CODE_GENERATOR)
    named: Subtarget | None = None  # by the IR, if that is neutral and so may name another

    @property
    def is_left_as_bitcode(self) -> bool:
        """Returns whether its code is generated later, together with other modules'."""
        is_part = self.unit.cut is not None or self.unit.callers is not None
        return self.options.leaves_code_to_link or (is_part and self.options.joins_units)

    @property
    def llvm_options(self) -> tuple[str, ...]:
        """Returns those of the user's `-mllvm` options that hold for this unit."""
        given = self.options.llvm_options
        return tuple(option for option in given if option not in self.unit.overruled)

    @property
    def optimised(self) -> str:
        """Returns where the unit's bitcode goes for the simulator, which lowers its LDS itself."""
        return f"{self.output}.optimised.bc"

    @property
    def lowered(self) -> str:
        """Returns where the unit's bitcode goes if clang is to generate its code."""
        return f"{self.output}.lowered.bc"


class OptimisationFailure(NamedTuple):
    """LLVM has warned that it did not do as the source asked."""

    message: str
    file: str
    folder: str
    position: str  # its line and column
    is_sure: bool = True  # that clang would give it too

    @property
    def is_of_loop(self) -> bool:
        return self.message.startswith("loop ")


class Remark(NamedTuple):
    """LLVM has said what it did with a function, or has warned that it could not."""

    kind: int  # LLVM's number for it, or 0 for a warning
    pass_name: str
    function: str
    message: str
    file: str
    folder: str
    position: str


class Warnings(NamedTuple):
    """What LLVM warned of, in its own words, which lack source positions."""

    optimiser: tuple[str, ...] = ()
    code_generator: tuple[str, ...] = ()
    # Those of them that are of that kind, by function.
    failures: tuple[tuple[str, tuple[OptimisationFailure, ...]], ...] = ()
    remarks: tuple[Remark, ...] = ()  # with the failures among them, if remarks were asked for

    @property
    def are_all_failures(self) -> bool:
        count = sum(len(failures) for _, failures in self.failures)
        return count == len(self.optimiser) + len(self.code_generator)


class Calls(NamedTuple):
    """What can tie a unit to others: the functions that stay calls, and its constants."""

    bounds: Mapping[str, Sequence[Bounds]] = {}  # of the unit's kernels that reach each
    passed: Mapping[str, Mapping[str, Sequence[Passed]]] = {}  # to each, by the caller
    called_once: Sequence[str] = ()  # those that LLVM would inline if that call were the last
    unused_fields: Mapping[str, Sequence[int]] = {}  # of the result of each
    use_lds: bool = False
    are_indirect: bool = False
    escapes: Mapping[str, bool] = {}  # whether it lets out the address of each constant
    flat: Sequence[str] = ()  # under -g, the constants whose flat address it still uses
    lds_parts: Mapping[str, Sequence[str]] = {}  # what is left of each variable in `Cut.shared_lds`
    copies: Mapping[str, str] = {}  # before a link, the key of each function with all it reaches


class Parts(NamedTuple):
    """What must be known of the units that one source has left for our link."""

    named: Subtarget  # by them
    own: Subtarget
    kernels: Sequence[str] = ()  # in the source's order
    copies: Sequence[Mapping[str, str]] = ()  # as in `Calls`, for each unit
    masks: Mapping[str, str] = {}  # what they have in place of each source file's checksum


class Ties(NamedTuple):
    """What a first division of a module proved to have got wrong."""

    together: Sequence[Collection[str]] = ()  # kernels that belong in one unit
    escaping: Mapping[str, Sequence[str]] = {}  # as in `Cut`, by kernel
    flat: Collection[str] = ()  # those of the escaping constants that escape as flat addresses


class Outcome(NamedTuple):
    warnings: Warnings = Warnings()
    decisions: tuple[Decision, ...] = ()
    remarks: tuple[str, ...] = ()  # LLVM's, if they were asked for
    is_bitcode: bool = False  # there is no object yet; clang must generate it
    lds_strategies: tuple[str, ...] = ()  # what each unit came to use
    calls: Calls = Calls()  # of one unit of several
    bounds: Mapping[str, int] = {}  # each kernel's launch bound, as the code generator takes it

    def joined(self, other: "Outcome") -> "Outcome":
        return Outcome(
            Warnings(
                self.warnings.optimiser + other.warnings.optimiser,
                self.warnings.code_generator + other.warnings.code_generator,
                self.warnings.failures + other.warnings.failures,
                self.warnings.remarks + other.warnings.remarks,
            ),
            self.decisions + other.decisions,
            self.remarks + other.remarks,
            lds_strategies=self.lds_strategies + other.lds_strategies,
            bounds={**self.bounds, **other.bounds},
        )

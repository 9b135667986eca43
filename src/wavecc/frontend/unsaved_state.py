"""What clang leaves out of a precompiled header, and whether a header or a file depends on it.

docs/precompiled-headers.md lists it all. A pragma that is not named here rules a header out, so a
gap costs time and never correctness. The `detail` of a reason is the header that is to blame.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from wavecc.errors import Declined, Why
from wavecc.frontend import Cc1
from wavecc.observe.log import HostUse, Observation

# clang saves their whole effect, or ignores them. "GCC" and "clang" are left out of the names.
_SAVED_NAMES = """
    once mark region endregion message warning system_header poison unused pack align options
    ms_struct STDC fp optimize force_cuda_host_device loop unroll nounroll unroll_and_jam
    nounroll_and_jam ivdep target push_options pop_options hd_warning_disable
    nv_exec_check_disable nv_diagnostic nv_diag_suppress nv_diag_default diag_suppress diag_default
"""
_SAVED = frozenset(("", *_SAVED_NAMES.split()))
# They cannot reach a template that is instantiated at the file's end.
_OF_ONE_PLACE = (
    *("once", "mark", "region", "endregion", "message", "warning", "system_header", "diagnostic"),
    *("push_macro", "pop_macro", "loop", "unroll", "nounroll", "ivdep", "visibility"),
)
# With these as its second word, `omp` sets what lasts to the end of the file.
_LASTING = frozenset(("declare", "begin", "end", "requires", "assumes", "threadprivate"))
# clang saves no pragma's stack. What is on these applies to all that follows.
_ACTIVE_STACKS = ("visibility", "attribute", "assume_nonnull")
_STEPS = {"push": 1, "begin": 1, "pop": -1, "end": -1}

# clang saves no history of these.
_BUILTIN_MACROS = """
    __LINE__ __FILE__ __FILE_NAME__ __BASE_FILE__ __INCLUDE_LEVEL__ __COUNTER__ __DATE__ __TIME__
    __TIMESTAMP__ __FLT_EVAL_METHOD__ _Pragma __has_attribute __has_builtin
    __has_constexpr_builtin __has_cpp_attribute __has_declspec_attribute __has_embed __has_extension
    __has_feature __has_include __has_include_next __has_warning __is_identifier __is_target_arch
    __is_target_environment __is_target_os __is_target_vendor __building_module
"""

# <cstring> puts into std the overloads that are declared so far. So if it is moved behind HIP's
# headers, std::memcpy and std::memset gain HIP's __device__ overloads.
_ORDER_SENSITIVE = frozenset(("memcpy", "memset"))
# They are only ever declared, so it does not matter who uses them.
_BUILTIN_VARIABLES = frozenset(("threadIdx", "blockIdx", "blockDim", "gridDim", "warpSize"))
# Each has a warning, and then the groups that it is in.
UNUSED_MACROS = ("unused-macros",)
RESERVED_MACROS = ("reserved-macro-identifier", "reserved-id-macro", "reserved-identifier")
_UNUSED_FIELDS = ("unused-private-field", "unused", "most", "all")


class Unsaved(NamedTuple):
    """What a header has lost that matters only to some files."""

    deferred: Sequence[int] = ()  # the functions that have an error for whoever reaches them
    lambda_scopes: Mapping[int, str] = {}  # where it has numbered lambdas, and in which file first
    open_stacks: Sequence[str] = ()  # of macros and of diagnostic settings
    friends: Sequence[int] = ()  # the functions that may use a class's private fields
    warns_of_fields: bool = False  # that nothing uses
    used_by_host: Sequence[HostUse] = ()
    asked_for: str = ""  # these two are as in its log, if it has instantiated templates ahead
    device_instances: Sequence[int] = ()
    deprecated: Sequence[str] = ()  # the macros that clang itself has marked so

    @property
    def repeated_pragmas(self) -> bytes:
        """Returns what each file must begin with. One that then draws a warning does without."""
        return "".join(f"#pragma clang deprecated({x})\n" for x in self.deprecated).encode()

    def needed_by(self, using: Observation) -> Declined | None:
        """Returns why a file that was compiled like this must do without, if it must."""
        if using.uses != len(self.used_by_host):
            return Declined(Why.HOST_USES_VARIABLE, *self.used_by_host[using.uses][-2:])
        if not using.reached.isdisjoint(self.deferred):
            return Declined(Why.DEFERRED_ERROR)
        if scopes := using.lambda_scopes.keys() & self.lambda_scopes:
            return Declined(Why.LAMBDA_NUMBERS, detail=self.lambda_scopes[min(scopes)])
        if using.names_unnamed_type:
            return Declined(Why.UNNAMED_TYPE)
        if using.called & _ORDER_SENSITIVE:
            return Declined(Why.INCLUDE_ORDER)
        if popped := _stacks(using.pragmas).overdrawn.intersection(self.open_stacks):
            return Declined(Why.POPPED_PRAGMA, min(popped))
        if any(_split(words)[0].startswith("max_tokens") for words in using.pragmas):
            return Declined(Why.COUNTS_TOKENS)
        # clang warns of an unused private field once all who could use it are defined.
        if self.warns_of_fields and (offsets := using.defined.keys() & {0, *self.friends}):
            return Declined(Why.DEFINES_DECLARED, detail=using.defined[min(offsets)])
        return self._spoils_instances(using) if self.asked_for else None

    def _spoils_instances(self, using: Observation) -> Declined | None:
        if not using.reached.isdisjoint(self.device_instances):
            return Declined(Why.INSTANTIATED_AHEAD, "the file's device code calls one")
        names = (name for name, _ in map(_split, using.pragmas) if name not in _OF_ONE_PLACE)
        name = next(names, None)
        return Declined(Why.INSTANTIATED_AHEAD, f"the file has #pragma {name}") if name else None


class _Stacks(NamedTuple):
    open: list[str]
    overdrawn: set[str]


def check_of_builtin_macros(undefined: Collection[str]) -> str:
    """Returns text for the end of a stub, which is objected to if a header has undefined one."""
    text = ""
    for name in (name for name in _BUILTIN_MACROS.split() if name not in undefined):
        # clang 17 and 18 know nothing of #embed.
        is_known = " && defined __STDC_EMBED_FOUND__" if name == "__has_embed" else ""
        text += f"#if !defined {name}{is_known}\n#pragma undefined {name}\n#endif\n"
    return text


def of_header(building: Observation, job: Cc1, is_base: bool) -> Unsaved:
    return Unsaved(
        deferred=sorted(building.deferred),
        lambda_scopes=building.lambda_scopes,
        open_stacks=_stacks(building.pragmas).open,
        friends=sorted(building.friends),
        warns_of_fields=not is_base and may_warn(_UNUSED_FIELDS, job, building.pragmas),
        used_by_host=_used_by_host(building),
        asked_for=building.asked_for,
        device_instances=sorted(building.device_instances),
        deprecated=[*filter(None, map(_deprecated, building.pragmas, building.pragma_files))],
    )


def may_warn(groups: Sequence[str], job: Cc1, pragmas: Iterable[Sequence[str]] = ()) -> bool:
    """Returns whether a flag or one of these pragmas turns on a warning that is off by default."""
    names = job.values("-W")
    for name, operands in map(_split, pragmas):
        if name == "diagnostic" and operands[:1] in (["warning"], ["error"], ["fatal"]):
            names += (operand.strip('"').removeprefix("-W") for operand in operands[1:])
    for name in reversed(names):
        if name.removeprefix("error=") in (*groups, "everything"):
            return not job.has("-w")
        if name == f"no-{groups[0]}":
            break
    return False


def _used_by_host(building: Observation) -> list[HostUse]:
    return [use for use in building.used_by_host if use.name not in _BUILTIN_VARIABLES]


def objection(building: Observation, job: Cc1) -> Declined | None:
    """Returns why no file may use a header that was built like this, if that is so."""
    if what := next(iter(building.unsaved), None):
        return Declined(Why.UNSAVED_STATE, what, building.unsaved[what])
    # Whether the use of another file's variable counts depends on the function that it is in.
    for use in _used_by_host(building):
        if not use.is_defined and job.has("-fgpu-rdc"):
            return Declined(Why.HOST_USES_VARIABLE, use.name, use.path)
    for words, path in zip(building.pragmas, building.pragma_files, strict=True):
        name, operands = _split(words)
        if not (_is_saved(name, operands) or _on_stack(name, operands) or _deprecated(words, path)):
            return Declined(Why.UNSAVED_PRAGMA, " ".join((name, *operands[:3])), path)
    lost = [name for name in _stacks(building.pragmas).open if name.startswith(_ACTIVE_STACKS)]
    return Declined(Why.UNSAVED_PRAGMA, lost[0]) if lost else None


def _deprecated(words: Sequence[str], path: str) -> str:
    """Returns the macro, if this is how clang 20 and 21 deprecate those of the wave size."""
    name, operands = _split(words)
    return operands[1] if (name, path) == ("deprecated", "<built-in>") else ""


def _is_saved(name: str, operands: Sequence[str]) -> bool:
    if name == "omp":
        return _LASTING.isdisjoint(operands[:1])
    return name in _SAVED and "eval_method" not in operands


def _stacks(pragmas: Iterable[Sequence[str]]) -> _Stacks:
    depths, overdrawn = Counter[str](), set()
    moves = (_on_stack(name, operands) for name, operands in map(_split, pragmas))
    for stack, step in filter(None, moves):
        if depths[stack] + step < 0:
            overdrawn.add(stack)
        else:
            depths[stack] += step
    return _Stacks(sorted(+depths), overdrawn)


def _on_stack(name: str, operands: Sequence[str]) -> tuple[str, int] | None:
    """Returns the stack that a pragma works on, if any, and by how much that grows."""
    if name in ("push_macro", "pop_macro"):
        return f"the macro {''.join(operands[1:2])}", _STEPS[name.removesuffix("_macro")]
    if name != "diagnostic" and name not in _ACTIVE_STACKS:
        return None
    if "." in operands[1:2]:  # as in "attribute mine.push"
        name, operands = f"{name} {operands[0]}", operands[2:]
    return name, _STEPS.get("".join(operands[:1]), 0)


def _split(words: Sequence[str]) -> tuple[str, Sequence[str]]:
    """Returns a pragma's name and operands."""
    if words and words[0] in ("GCC", "clang"):
        words = words[1:]
    return "".join(words[:1]), words[1:]

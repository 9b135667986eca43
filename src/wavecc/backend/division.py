"""Working out each kernel's settings, and from them a module's units. This runs in a worker."""

from collections.abc import Mapping
from typing import NamedTuple

from wavecc.backend import worker
from wavecc.backend.job import BackEndJob, Unit
from wavecc.errors import Declined, WaveccError
from wavecc.llvm import demangling
from wavecc.llvm.ir import Module
from wavecc.llvm.values import Function
from wavecc.passes import launch_bounds, splitting
from wavecc.passes.decision import Decision, readable
from wavecc.passes.launches import Inference
from wavecc.passes.references import References
from wavecc.targets.processors import MAX_THREADS
from wavecc.tuning import knobs
from wavecc.tuning.entries import Matcher, TargetTuning
from wavecc.tuning.knobs import Setting, Tuning

SETTINGS = "settings"

_UNSEEN = Inference(None, "the host's code does not show it")
_Key = tuple[tuple[str, Setting], ...]


class Division(NamedTuple):
    units: tuple[Unit, ...]
    decisions: tuple[Decision, ...] = ()


def divide(
    job: BackEndJob, tuning: TargetTuning, inferences: Mapping[str, Inference]
) -> Division | Declined | WaveccError:
    def work(module: Module) -> Division:
        return of_module(module, tuning, inferences, optimises=job.settings.level > 0)

    return worker.on_module(job.libllvm, job.bitcode, work)


def of_module(
    module: Module,
    tuning: TargetTuning,
    inferences: Mapping[str, Inference],
    optimises: bool = True,
) -> Division:
    return _Divider(module, tuning, inferences).divide(optimises)


class _Divider:
    def __init__(
        self, module: Module, tuning: TargetTuning, inferences: Mapping[str, Inference]
    ) -> None:
        self._module = module
        self._tuning = tuning
        self._inferences = inferences
        self._decisions: list[Decision] = []

    def divide(self, optimises: bool) -> Division:
        chosen = self._match()
        if not optimises:  # nothing else makes a difference then
            chosen = {kernel: _only_at_any_level(each) for kernel, each in chosen.items()}
        common = Unit(
            bounds=self._bounds(chosen) if self._tuning.varies_bounds else None,
            waves={k.name: each[knobs.WAVES] for k, each in chosen.items() if knobs.WAVES in each},
        )
        groups: dict[_Key, list[Function]] = {}
        for kernel, each in chosen.items():
            groups.setdefault(_unit_key(each), []).append(kernel)
        if len(groups) < 2:
            whole = common._replace(tuning=dict(next(iter(groups), ())))
            return Division((whole,), tuple(self._decisions))
        splitting.check_divisible(self._module)
        home = self._home(chosen)
        order = sorted(groups, key=lambda key: key != home)
        kernels = tuple(tuple(each.name for each in groups[key]) for key in order)
        units = (
            common._replace(tuning=dict(key), kernels=kernels, number=number)
            for number, key in enumerate(order)
        )
        return Division(tuple(units), tuple(self._decisions))

    def _match(self) -> dict[Function, Tuning]:
        entries = self._tuning.entries
        chosen: dict[Function, Tuning] = {}
        matcher, matched = Matcher(entries), set()
        for kernel in self._module.kernels():
            matching = matcher.matching(_names(kernel.name)) if entries else []
            matched.update(matching)
            chosen[kernel] = self._tuning.of_kernel(entries[number] for number in matching)
            if matching:
                reason = knobs.describe(chosen[kernel]) or "nothing is set"
                self._decisions.append(Decision(SETTINGS, readable(kernel), True, reason))
        for number, entry in enumerate(entries):
            if number not in matched:
                reason = f"'{entry.match}' matches no kernel"
                self._decisions.append(Decision(SETTINGS, entry.place, False, reason))
        return chosen

    def _bounds(self, chosen: Mapping[Function, Tuning]) -> dict[str, int | None]:
        bounds = {}
        for kernel, tuning in chosen.items():
            bound = tuning.get(knobs.BOUND)
            bounds[kernel.name] = self._infer(kernel) if isinstance(bound, str) else bound
        return bounds

    def _infer(self, kernel: Function) -> int | None:
        threads, obstacle = self._inferences.get(kernel.name, _UNSEEN)
        if launch_bounds.is_stated(kernel):
            return MAX_THREADS  # the pass leaves it alone, and says so
        if threads and any(True for _ in kernel.users()):
            threads, obstacle = None, "its address escapes in device code"
        if threads and threads >= MAX_THREADS:
            threads, obstacle = None, f"it is launched with {threads} threads"
        if not threads:
            reason = f"left alone, as {obstacle}"
            self._decisions.append(Decision(launch_bounds.NAME, readable(kernel), False, reason))
        return threads

    def _home(self, chosen: Mapping[Function, Tuning]) -> _Key:
        """The settings of the unit that keeps all that must stay single."""
        bound = splitting.home_kernels(self._module, References(self._module))
        by_key = {_unit_key(chosen[kernel]): kernel for kernel in reversed(bound)}
        if len(by_key) > 1:
            one, other, *_ = (
                f"{readable(kernel)} ({knobs.describe(dict(key)) or 'the defaults'})"
                for key, kernel in by_key.items()
            )
            raise WaveccError(
                f"the settings of {one} and {other} cannot both be honoured: kernels that use "
                "function pointers or virtual functions must be compiled together",
                f"give the same thresholds, profile, scheduler and lds to {_some(bound)}",
            )
        return next(iter(by_key), _unit_key(self._tuning.flags))


def _unit_key(tuning: Tuning) -> _Key:
    found = knobs.effective(tuning).items()
    return tuple(sorted(each for each in found if not knobs.BY_NAME[each[0]].is_attribute))


def _only_at_any_level(tuning: Tuning) -> Tuning:
    return {k: v for k, v in tuning.items() if k == knobs.LDS or knobs.BY_NAME[k].is_attribute}


def _names(symbol: str) -> list[str]:
    """The symbol, its whole name, and that name less its result, parameters and arguments."""
    whole, short = demangling.demangle(symbol), readable(symbol)
    names = [symbol, whole, whole.removeprefix("void "), short, _without_arguments(short)]
    return [*names, *(name.replace("(anonymous namespace)::", "") for name in names)]


def _without_arguments(name: str) -> str:
    return name.partition("<")[0]


def _some(kernels: list[Function]) -> str:
    more = f" and {len(kernels) - 8} more" if len(kernels) > 8 else ""
    return ", ".join(map(readable, kernels[:8])) + more

"""Finding, in the host's IR, each launch of a kernel and its block size.

`kernel<<<grid, block>>>(...)` pushes the sizes, and calls a stub that pops them and hands them to
the runtime with the kernel's handle. The handle is what the host sees as the kernel's address.
In CUDA it is the stub itself.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from wavecc.errors import Place
from wavecc.llvm import values
from wavecc.llvm.demangling import readable
from wavecc.llvm.ir import Module
from wavecc.llvm.target_machine import run_passes
from wavecc.llvm.values import Block, Function, Instruction, Linkage, Value, Variable
from wavecc.passes import Inference, Launch, Survey

NAME = "launches"
ENTRY = ".offloading.entry."  # so begins the name of a variable that registers a symbol
_OF_ENTRY = 4  # the field with the handle, which the name follows
REGISTERS = ("__hipRegisterFunction", "__cudaRegisterFunction")
# These take the grid, then the block.
PUSHES = ("__hipPushCallConfiguration", "hipConfigureCall", "__cudaPushCallConfiguration")
LAUNCHES = (  # these take the handle first
    "hipLaunchKernel",
    "hipLaunchKernel_spt",
    "hipExtLaunchKernel",
    "hipLaunchCooperativeKernel",
    "hipLaunchCooperativeKernel_spt",
    "cudaLaunchKernel",
    "cudaLaunchKernel_ptsz",
    "cudaLaunchCooperativeKernel",
    "cudaLaunchCooperativeKernel_ptsz",
)

_ARGUMENTS_READ = (
    dict.fromkeys(REGISTERS, 3) | dict.fromkeys(PUSHES, 4) | dict.fromkeys(LAUNCHES, 5)
)
_KEPT = {Linkage.LINK_ONCE: Linkage.WEAK, Linkage.LINK_ONCE_ODR: Linkage.WEAK_ODR}
_CALLER_LEVELS, _CALLEE_LEVELS = 4, 2  # how far from a launch a constant is looked for
_FOLD = """always-inline,cgscc(inline,function(sroa,early-cse,instcombine<no-verify-fixpoint>,
simplifycfg)),globaldce""".replace("\n", "")


class _Kernel(NamedTuple):
    symbol: str
    handle: Variable | Function
    stub: Function


def run(module: Module) -> Survey:
    """Surveys IR that has not been optimised. The module is of no further use afterwards."""
    _fold_constants(module)
    kernels = list(_kernels(module))
    finder = _Finder(module, kernels, stubs_are_inlined=False)
    by_kernel = {kernel: list(dict.fromkeys(finder.launches(kernel))) for kernel in kernels}
    inferences = {kernel.symbol: _infer(kernel, launches) for kernel, launches in by_kernel.items()}
    return Survey(tuple(itertools.chain(*by_kernel.values())), inferences)


def in_optimised(module: Module) -> Survey:
    """Returns the launches that still show. The optimiser may have merged others away."""
    sizes = (_threads(call.operand(3), call.operand(4)) for call in _calls_of(module, *LAUNCHES))
    if not _calls_of(module, *PUSHES) and not any(sizes):
        return Survey((), {})  # a file of kernels that others launch
    kernels = list(_kernels(module))
    finder = _Finder(module, kernels, stubs_are_inlined=True)
    launches = [launch for kernel in kernels for launch in finder.launches(kernel)]
    return Survey((*dict.fromkeys(launches), *finder.unpaired()), {})


def threads_of(x_and_y: int, z: int) -> int:
    """Returns the product of a `dim3`, as x86-64 passes it."""
    return (x_and_y & 0xFFFFFFFF) * (x_and_y >> 32 & 0xFFFFFFFF) * z


def _calls_of(module: Module, *names: str) -> list[Instruction]:
    """Returns the calls of these functions, less any that lack the arguments which we read."""
    named = ((name, module.function(name)) for name in names)
    calls = ((name, call) for name, callee in named if callee for call in callee.call_sites())
    return [call for name, call in calls if call.argument_count >= _ARGUMENTS_READ[name]]


def _kernels(module: Module) -> Iterator[_Kernel]:
    calls = reversed(_calls_of(module, *REGISTERS))
    registered = [(call.operand(1), call.operand(2)) for call in calls]
    entries = (x.initialiser for x in module.variables() if _is_entry(x))
    registered += [(x.operand(_OF_ENTRY), x.operand(_OF_ENTRY + 1)) for x in entries if x]
    for handle, name in registered:
        if isinstance(handle, Variable | Function) and isinstance(name, Variable):
            stub = handle.initialiser if isinstance(handle, Variable) else handle
            text = name.initialiser
            if isinstance(stub, Function) and isinstance(text, values.Text):
                yield _Kernel(text.value, handle, stub)


def _is_entry(value: Value) -> bool:
    """For relocatable code, the new offload driver has a table in the place of those calls."""
    return isinstance(value, Variable) and value.name.startswith(ENTRY)


def _fold_constants(module: Module) -> None:
    """Inlines and simplifies around the launches alone. The rest may be a large program."""
    stubs = {kernel.stub for kernel in _kernels(module)}
    near = {call.function for call in _calls_of(module, *PUSHES, *LAUNCHES)} - stubs
    for _ in range(_CALLER_LEVELS):
        near |= {call.function for callee in near for call in callee.call_sites()}
    edge = set(near)
    for _ in range(_CALLEE_LEVELS):
        callees = (call.callee for caller in edge for call in caller.calls())
        edge = {callee for callee in callees if isinstance(callee, Function)} - near - stubs
        near |= edge
    for function in module.definitions():
        if function.linkage in _KEPT:  # the linker may give our copy to another file's callers
            function.relink(_KEPT[Linkage(function.linkage)])
        if function in near:
            function.remove_flag("noinline")
            function.remove_flag("optnone")
        else:
            function.remove_flag("alwaysinline")
            function.add_flag("noinline")
            function.add_flag("optnone")
    run_passes(module, _FOLD)


class _Finder:
    def __init__(self, module: Module, kernels: list[_Kernel], stubs_are_inlined: bool) -> None:
        self._stubs_are_inlined = stubs_are_inlined
        self._pushes = _calls_of(module, *PUSHES)
        self._is_push = set(self._pushes).__contains__
        self._direct = set(_calls_of(module, *LAUNCHES))
        self._pops = self._direct.union(*(kernel.stub.call_sites() for kernel in kernels))
        self._paired: set[Instruction] = set()

    def launches(self, kernel: _Kernel) -> Iterator[Launch]:
        name = readable(kernel.symbol)
        pushed = list(kernel.stub.call_sites())
        for call in kernel.handle.users():
            if not isinstance(call, Instruction) or call not in self._direct:
                continue
            if call.function != kernel.stub and call.operand(0) == kernel.handle:
                threads = _threads(call.operand(3), call.operand(4))
                if threads is None and self._stubs_are_inlined:
                    pushed.append(call)
                else:
                    yield Launch(kernel.symbol, name, threads, call.place)
        for call in reversed(pushed):
            pushes = self._pushes_before(call)
            self._paired.update(pushes)
            for push in pushes:
                yield Launch(kernel.symbol, name, _pushed_threads(push), call.place)
            if not pushes:
                yield Launch(kernel.symbol, name, None, call.place)

    def unpaired(self) -> Iterator[Launch]:
        for push in self._pushes:
            if push not in self._paired:
                yield Launch("", "", _pushed_threads(push), push.place)

    def _pushes_before(self, call: Instruction) -> list[Instruction]:
        """Returns the last push on each path to it, or none if any path leaves a doubt."""
        pushes = []
        seen: set[Block] = set()
        paths: list[tuple[Block, Iterable[Instruction]]] = [(call.block, call.earlier())]
        while paths:
            block, earlier = paths.pop()
            last = next((at for at in earlier if self._is_push(at) or at in self._pops), None)
            if last and self._is_push(last):
                pushes.append(last)
                continue
            sources = block.predecessors()
            if last or not sources:
                return []
            for source in sources:
                if source not in seen:
                    seen.add(source)
                    end = source.terminator
                    paths.append((source, itertools.chain([end], end.earlier())))
        return pushes if all(_guards(push, seen | {call.block}) for push in pushes) else []


def _guards(push: Instruction, on_the_way: set[Block]) -> bool:
    """Returns whether the push can skip the launch, as one among its arguments cannot."""
    tests = (user for status in push.users() for user in status.users())
    branches = [test for test in tests if isinstance(test, Instruction)]
    if len(branches) != 1 or branches[0] != branches[0].block.terminator:
        return False
    return not on_the_way.issuperset(branches[0].block.successors())


def _pushed_threads(push: Instruction) -> int | None:
    return _threads(push.operand(2), push.operand(3))


def _threads(x_and_y: Value, z: Value) -> int | None:
    if isinstance(x_and_y, values.Integer) and isinstance(z, values.Integer):
        return threads_of(x_and_y.value, z.value)
    return None


def _infer(kernel: _Kernel, launches: list[Launch]) -> Inference:
    if not kernel.handle.is_local or not kernel.stub.is_local:
        return Inference(None, "it is visible outside this file")
    for user in kernel.handle.users():
        if not _is_harmless(user, kernel):
            return _escapes(user)
    judged = {*kernel.stub.call_sites(), kernel.handle, *kernel.handle.users()}
    if others := set(kernel.stub.users()) - judged:
        return _escapes(next(iter(others)))
    for launch in launches:
        if not launch.threads:
            return Inference(None, f"a launch's block size is not constant{_at(launch.place)}")
    if not launches:
        return Inference(None, "this file never launches it")
    return Inference(max(launch.threads or 0 for launch in launches))


def _is_harmless(user: Value, kernel: _Kernel) -> bool:
    if not isinstance(user, Instruction):
        holders = [*user.users()]
        return bool(holders) and all(map(_is_entry, holders))
    if user.function == kernel.stub:
        return True
    name = user.callee.name if user.is_call else ""
    if name == kernel.stub.name:
        return kernel.handle not in user.arguments()
    return name in REGISTERS or (name in LAUNCHES and kernel.handle not in user.arguments()[1:])


def _escapes(user: Value) -> Inference:
    place = user.place if isinstance(user, Instruction) else None
    return Inference(None, f"its address escapes{_at(place)}")


def _at(place: Place | None) -> str:
    return f" at {place.file}:{place.line}" if place else ""

"""For `wavetool opt`: reading a pipeline's text, and running each pass of it in a worker."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from wavecc.backend import Unit, remarks
from wavecc.backend.pass_table import KEEP, MATCH, OFFERED, PASSES, PassWork
from wavecc.errors import WaveccError, suggestion
from wavecc.llvm.ir import Context, Module
from wavecc.llvm.library import LlvmError, api
from wavecc.llvm.target_machine import TargetMachine
from wavecc.passes import Decision, inlining, launches
from wavecc.settings import knobs, thresholds
from wavecc.settings.knobs import Tuning
from wavecc.targets import AMD_ARCHITECTURES, processor_in, processors, triple_for

_TRIPLE = "amdgcn-amd-amdhsa"
_KNOWN_TARGETS = (*AMD_ARCHITECTURES, "nvptx", "x86_64")
_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")  # bare, and in a wrapper
_LEVEL = "O2"  # whose thresholds LLVM's inliner has when it runs alone
_KEEP = knobs.Knob(KEEP, "", numbers=range(0), words=("matched", "rest"))


class NamedPass(NamedTuple):
    name: str  # or, if it is not among OFFERED, the text of one of LLVM's
    tuning: Tuning


class PassOutput(NamedTuple):
    data: bytes
    decisions: list[Decision]


def run(
    libllvm: str, name: str, data: bytes, named: NamedPass, cpu: str | None, as_text: bool
) -> PassOutput | WaveccError:
    """Runs the pass on the file of IR in `data`. With no `cpu`, the IR's own is taken."""
    limits = thresholds.translate(named.tuning, _LEVEL)
    try:
        api.load(libllvm)
        reporting = remarks.options((), steers_inliner=named.name == inlining.NAME)
        api.set_options(("-preserve-bc-uselistorder", *limits.options, *reporting))
        with Context() as context:
            module = _read(context, data, name)
            module.verify()
            cpus = (function.attribute("target-cpu") for function in module.definitions())
            cpu = cpu or next(filter(None, cpus), processor_in(module.triple))
            cpu = cpu or processors.DEFAULT.name
            work = PassWork(module, _unit(module, named.tuning), limits, None, cpu)
            decisions = _with_machine(named.name, work)
            context.check()
            module.verify()
            return PassOutput(module.text().encode() if as_text else module.bitcode(), decisions)
    except LlvmError as error:
        return WaveccError(str(error))
    except WaveccError as error:
        return error


def _read(context: Context, data: bytes, name: str) -> Module:
    """Parses the IR. As in LLVM's `opt`, a missing data layout is taken from the triple."""
    with Context() as scratch:
        probe = scratch.parse(data, name)
        triple, is_laid_out = probe.triple or _TRIPLE, bool(probe.layout)
    if is_laid_out or not triple.startswith(_KNOWN_TARGETS):
        return context.parse(data, name)
    with TargetMachine(triple, "", "", level=2) as machine:
        if not data.startswith(_BITCODE):  # the parser fills in alignments by the layout
            empty = context.parse(b"")
            machine.lay_out(empty)
            data = b'target datalayout = "%s" %s' % (empty.layout, data)
        module = context.parse(data, name)
        machine.lay_out(module)
    return module


def _unit(module: Module, tuning: Tuning) -> Unit:
    """Returns the unit in which every kernel has the options of a pass."""
    symbols = [kernel.name for kernel in module.kernels()]
    bounds = dict.fromkeys(symbols, int(tuning.get(knobs.BOUND, 0)))
    waves = dict.fromkeys(symbols, tuning[knobs.WAVES]) if knobs.WAVES in tuning else {}
    return Unit(tuning, bounds, waves)


def _with_machine(name: str, work: PassWork) -> list[Decision]:
    module = work.module
    if not module.triple:
        module.set_triple(_TRIPLE)
    module.set_triple(triple_for(module.triple, work.cpu))
    if not module.triple.startswith(AMD_ARCHITECTURES):
        return _apply(name, work)
    with TargetMachine(module.triple, work.cpu, "", level=2) as machine:
        machine.lay_out(module)
        return _apply(name, work._replace(machine=machine))


def _apply(name: str, work: PassWork) -> list[Decision]:
    if name in OFFERED:
        return (PASSES[name].run_alone or PASSES[name].run)(work)
    work.run_llvm(name)
    return []


def parse(text: str) -> list[NamedPass]:
    """Reads a pipeline such as `launch-bounds{max=256},inline{threshold=400},default<O3>`."""
    return [_named_pass(item.strip()) for item in _items(text)]


def _items(text: str) -> Iterator[str]:
    depth = start = 0
    for position, character in enumerate(text):
        depth += (character in "{(<") - (character in "})>")
        if character == "," and depth == 0:
            yield text[start:position]
            start = position + 1
    if depth:
        raise WaveccError(f"the brackets of the pipeline '{text}' do not pair up")
    yield text[start:]


def _named_pass(text: str) -> NamedPass:
    name, brace, rest = text.partition("{")
    if not name:
        raise WaveccError("the pipeline has an empty step")
    if name not in OFFERED:
        if brace or f"{name}s" in OFFERED or name.startswith("lds"):
            raise WaveccError(f"unknown pass '{name}'; {suggestion(name, OFFERED)}")
        return NamedPass(text, {})
    pairs = filter(None, map(str.strip, re.split(r";|,(?=\s*[a-z])", rest.removesuffix("}"))))
    options = {key.strip(): value for key, _, value in (pair.partition("=") for pair in pairs)}
    if (required := PASSES[name].required) and required not in options:
        raise WaveccError(f"the pass {name} needs an option: {name}{{{required}=...}}")
    return NamedPass(name, dict(_option(name, key, value) for key, value in options.items()))


def _option(pass_name: str, key: str, text: str) -> tuple[str, knobs.Setting]:
    if key not in (known := OFFERED[pass_name]):
        hint = suggestion(key, known) if known else "it takes none"
        raise WaveccError(f"the pass {pass_name} has no option '{key}'; {hint}")
    name = known[key]
    value = text if name == MATCH else knobs.BY_NAME.get(name, _KEEP).parse(text)
    if name == knobs.BOUND and value == knobs.AUTO:
        raise WaveccError(f"'auto' needs the host's code; run the pass {launches.NAME} on that")
    return name, value

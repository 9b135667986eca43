"""Running the programs that follow a back end: linkers, assemblers and bundlers."""

from collections.abc import Sequence
from typing import NamedTuple

from wavecc import binary
from wavecc.binary import Region, bundle
from wavecc.binary.bundle import BundleEntry
from wavecc.build import Attempt, Compiled, Failed, Say, Stage
from wavecc.cache.manifest import NOTHING, Manifest
from wavecc.engine import Blob, Output, Program, Result
from wavecc.engine.core import Work
from wavecc.engine.journal import Verdict
from wavecc.errors import Declined, Why
from wavecc.plan import Bundle, Device, Tool
from wavecc.system import files
from wavecc.system.process import Exit


class RunTool(NamedTuple):
    tool: Tool
    program: Program
    inputs: tuple[Blob, ...]
    output: Output

    async def run(self, work: Work) -> Result[None] | Exit:
        done = await work.run(self.tool.name, self.tool.argv, self.tool.variables)
        # What it prints may follow from variables that are not in the key.
        return Result(None) if done.ok and not done.stderr else done


class RunObservedTool(NamedTuple):
    """Its flags or its inputs may make it read further files."""

    tool: Tool
    program: Program
    inputs: tuple[Blob, ...]
    output: Output

    async def run(self, work: Work) -> Result[None] | Exit:
        done, read = await observed(self.tool, self.inputs[0].path, work)
        return Result(None, done.stderr, read) if done.ok else done


async def observed(tool: Tool, known_input: str, work: Work) -> tuple[Exit, Manifest | Declined]:
    """Runs it, and also returns what it has read outside the scratch folder."""
    from wavecc.build import observer
    from wavecc.cache import sightings
    from wavecc.observe.log import Watch

    done, seen = await observer.run(tool.name, tool.argv, Watch(is_tool=True), work)
    # A tool may open files in a way that we do not see.
    if not seen or all(x.path != known_input or x.checksum is None for x in seen.sightings):
        return done, Declined(Why.UNOBSERVED)
    if doubt := sightings.doubt_about(seen, [work.engine.scratch]):
        return done, Declined(Why.UNREPEATABLE, f"its {tool.name}", doubt)
    return done, sightings.describe(seen, [work.engine.scratch], work.engine.inspector)


async def run_observed(
    tool: Tool, inputs: Sequence[str], output: str, work: Work
) -> tuple[Exit, Manifest | Declined]:
    """Also returns what else it has read. `inputs` must be all that it takes from this command."""
    step = RunObservedTool(tool, Program(tool.argv[0]), (*map(Blob.of, inputs),), Output(output))
    if isinstance(result := await work.get(step), Exit):
        return result, NOTHING
    if result.was_cached:
        work.note(tool.name, Verdict.TAKEN)
    return Exit(0, result.stderr, 0, b""), result.observed


async def run(tool: Tool, work: Work) -> Exit:
    if not tool.inputs:
        return await work.run(tool.name, tool.argv, tool.variables)
    inputs = tuple(map(Blob.of, tool.inputs))
    result = await work.get(RunTool(tool, Program(tool.argv[0]), inputs, Output(tool.output)))
    if isinstance(result, Exit):
        return result
    if result.was_cached:
        work.note(tool.name, Verdict.TAKEN)
    return Exit(0, "", 0, b"")


async def link(
    device: Device, compiled: Result[Compiled], stage: Stage, work: Work, more: Sequence[str] = ()
) -> Attempt:
    """The last tool is also given `more`, the objects of the units after the first."""
    from wavecc.build import unlaunchable

    stderr, read = compiled.stderr, compiled.observed
    for tool in device.link_tools:
        words = more if tool is device.link_tools[-1] else ()
        whole = tool._replace(argv=(*tool.argv, *words))
        if tool.is_observed and isinstance(read, Manifest):
            inputs = (device.job.output, *words)
            done, of_tool = await run_observed(whole, inputs, device.code_object, work)
            read = read.joined(of_tool) if isinstance(of_tool, Manifest) else of_tool
        else:
            done = await run(whole, work)
        stderr += done.stderr
        if not done.ok:
            return Failed(compiled.value.route, stage, done, stderr)
    value = compiled.value._replace(unlaunchable=unlaunchable.messages(device, work.engine.environ))
    return compiled._replace(value=value, stderr=stderr, observed=read)


async def write_bundle(wanted: Bundle, devices: Sequence[Device], work: Work, say: Say) -> bool:
    if wanted.bundler:
        done = await run(wanted.bundler, work)
        say(done.stderr)
        return done.ok
    entries = [BundleEntry(wanted.host_entry_id, Region.of_bytes(b"", "the host"))]
    entries += [BundleEntry(x.entry_id, Region.of_path(x.code_object)) for x in devices]
    data = b"".join(binary.chunks_of(bundle.write(entries)))
    files.write(wanted.path, data)
    work.note("bundle", Verdict.WRITTEN, bytes=len(data))
    return True

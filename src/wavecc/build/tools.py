"""Running the programs that follow a back end: linkers, assemblers and bundlers."""

from collections.abc import Sequence
from typing import NamedTuple

from wavecc import binary
from wavecc.binary import Region, bundle
from wavecc.binary.bundle import BundleEntry
from wavecc.build import Say
from wavecc.engine import Blob, Output, Program, Result
from wavecc.engine.core import Work
from wavecc.engine.journal import Verdict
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

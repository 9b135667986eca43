"""What a Dask worker starts for each job, so that LLVM's options and crashes end with it."""

import json
import os
import signal
import sys
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import wavecc
from wavecc.backend import Outcome, assembler, pipeline
from wavecc.cache import identity, notes
from wavecc.cluster import parcels
from wavecc.errors import WaveccError
from wavecc.llvm.ir import Module
from wavecc.system import files, process
from wavecc.toolchain import discovery, llvm_install


class Offer(NamedTuple):
    """A back end that this machine has."""

    identity: str
    wavecc: str
    llvm: int
    libllvm: str


def offers(environ: Mapping[str, str]) -> Iterator[Offer]:
    """One for each LLVM that a compile here could choose."""
    sdk, memos = discovery.sdk_of(environ), notes.of_machine(environ)
    llvms, _ = llvm_install.candidates(environ, sdk.root if sdk else None)
    for each in llvms or [llvm_install.require(llvms, environ)]:
        found = identity.of_back_end(each.libllvm, memos)
        yield Offer(found, wavecc.__version__, each.major, each.libllvm)


def _compile(folder: str, wanted: str, cpu_limit: str, parent: str) -> int:
    if not process.signal_when_parent_dies(signal.SIGKILL, int(parent)):
        return 1
    process.limit_cpu(int(cpu_limit))
    # The worker may have been upgraded since it said what it has.
    if not (offer := next((x for x in offers(os.environ) if x.identity == wanted), None)):
        return parcels.MISMATCH
    libllvm = os.path.abspath(offer.libllvm)
    os.chdir(folder)
    job = parcels.unpack(files.read(parcels.JOB), libllvm)

    def work(module: Module) -> object:
        return assembler.may_read_files(module) or pipeline.compile_module(job, module)

    if not isinstance(outcome := pipeline.on_unit(job, work), Outcome):
        return 1
    files.write(parcels.RESULTS, parcels.pack_results(job, outcome))
    return 0


if __name__ == "__main__":
    try:
        if sys.argv[1:]:
            os._exit(_compile(*sys.argv[1:]))
        print(json.dumps([*offers(os.environ)]))
    except WaveccError as error:
        sys.exit(error.message)

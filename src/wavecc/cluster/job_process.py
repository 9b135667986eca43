"""What a Dask worker starts for each job, so that LLVM's options and crashes end with it."""

import json
import os
import signal
import sys
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import wavecc
from wavecc.cache import identity, places
from wavecc.cluster import parcels
from wavecc.engine import Result
from wavecc.errors import WaveccError
from wavecc.system import files, process
from wavecc.toolchain import discovery, llvm_install


class BackEndOffer(NamedTuple):
    """A back end that this machine has."""

    identity: str
    wavecc: str
    llvm: int
    libllvm: str


def offers(environ: Mapping[str, str]) -> Iterator[BackEndOffer]:
    """Yields one for each LLVM that a compile here could choose."""
    sdk, memos = discovery.sdk_of(environ), places.notes(environ)
    llvms, _ = llvm_install.candidates(environ, sdk.root if sdk else None)
    for llvm in llvms or [llvm_install.require(llvms, environ)]:
        if llvm.libllvm:
            digest = identity.of_back_end(llvm.libllvm, memos)
            yield BackEndOffer(digest, wavecc.__version__, llvm.major, llvm.libllvm)


def _run(folder: str, wanted: str, parent: str) -> int:
    if not process.signal_when_parent_dies(signal.SIGKILL, int(parent)):
        return 1
    process.limit_cpu(None)
    # The worker may have been upgraded since it said what it has.
    if not (offer := next((x for x in offers(os.environ) if x.identity == wanted), None)):
        return parcels.MISMATCH
    libllvm = os.path.abspath(offer.libllvm)
    os.chdir(folder)
    step = parcels.unpack(files.read(parcels.JOB))
    if not isinstance(result := step.compute(libllvm), Result):
        return 1
    files.write(parcels.RESULTS, parcels.pack_result(result, step.output))
    return 0


if __name__ == "__main__":
    try:
        if sys.argv[1:]:
            os._exit(_run(*sys.argv[1:]))
        print(json.dumps([*offers(os.environ)]))
    except WaveccError as error:
        sys.exit(error.message)

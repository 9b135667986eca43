"""What every worker that uses libLLVM does first and last."""

import contextlib
from collections.abc import Callable
from typing import TypeVar

from wavecc.errors import Declined, WaveccError, Why
from wavecc.llvm import target_machine
from wavecc.llvm.ir import Context, Module
from wavecc.llvm.library import LlvmError, UnloadableError, api

T = TypeVar("T")


def on_module(
    libllvm: str,
    path: str,
    work: Callable[[Module], T],
    options: tuple[str, ...] = (),
    discard_value_names: bool = False,
) -> T | Declined | WaveccError:
    """Returns what `work` makes of the module in a file.

    LLVM's errors are declined, so that clang can put them in its words. Ours are final.
    A worker keeps the options of its first module.
    """
    try:
        if not api.has_options:
            api.load(libllvm)
            # The IR is fresh from the same LLVM, so there is nothing to upgrade or to verify.
            api.set_options(("-disable-auto-upgrade-debug-info", *options))
        with Context(discard_value_names) as context:
            return work(context.read(path))
    except UnloadableError as error:
        return Declined(Why.UNLOADABLE_LLVM, str(error))
    except (LlvmError, OSError) as error:
        return Declined(Why.LLVM_ERROR, str(error))
    except WaveccError as error:
        return error


def place_of_fusion(libllvm: str, triple: str) -> int | None:
    """Returns where a target machine has the option that `-ffp-contract=fast` sets."""
    try:
        api.load(libllvm)
        return target_machine.place_of_fusion(triple)
    except LlvmError:
        return None


def prepare(libllvm: str, triple: str = "") -> None:
    """Loads libLLVM once, ahead of forking many workers. It sets no option and reads no IR."""
    with contextlib.suppress(LlvmError):  # a worker will say so
        api.load(libllvm)
        if triple:
            target_machine.initialise(triple)

"""What a module's assembly may depend on, beyond the IR."""

from collections.abc import Collection

from wavecc.llvm.ir import Module
from wavecc.llvm.listing import Listing
from wavecc.llvm.values import InlineAssembly
from wavecc.passes import inline_assembly


def may_read_files(module: Module, listing: Listing | None = None) -> bool:
    """Nothing would observe that in our own back end. A `listing` saves walking the instructions.

    However `.include` and `.incbin` are spelled or put together, the name must stand in quotes.
    """
    if not module.platform.has_integrated_assembler:  # PTX has no such directives
        return False
    return module.has_assembly or any('"' in text for text in _texts(module, listing))


def is_plain(module: Module, listing: Listing | None) -> bool:
    """Returns whether it has instructions alone. A directive can ask for the processor's name."""
    return not module.has_assembly and not inline_assembly.obstacle(module, _texts(module, listing))


def _texts(module: Module, listing: Listing | None) -> Collection[str]:
    if listing:
        return listing.assembly
    callees = {call.callee for function in module.definitions() for call in function.calls()}
    return {callee.text for callee in callees if isinstance(callee, InlineAssembly)}

"""Whether a module's assembly may read a file, which nothing observes in our own back end.

However `.include` and `.incbin` are spelled or put together, the file's name must stand in quotes.
"""

from wavecc.llvm.ir import Module
from wavecc.llvm.listing import Listing
from wavecc.llvm.values import InlineAssembly


def may_read_files(module: Module, listing: Listing | None = None) -> bool:
    """Returns whether its assembly may read a file. A `listing` saves walking its instructions."""
    if not module.platform.has_integrated_assembler:  # PTX has no such directives
        return False
    if module.has_assembly:
        return True
    if listing:
        return any('"' in text for text in listing.assembly)
    callees = {call.callee for function in module.definitions() for call in function.calls()}
    return any('"' in callee.text for callee in callees if isinstance(callee, InlineAssembly))

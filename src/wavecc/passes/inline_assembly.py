"""Whether inline assembly means the same in a unit as in the whole module.

Only plain instructions are taken to. Each unit has an assembler of its own, which knows nothing of
the others' macros, counters and labels. And the IR does not show which symbols a text names.
"""

import re
from collections.abc import Collection

from wavecc.llvm.demangling import readable
from wavecc.llvm.ir import Module

_COMMENT = re.compile(r"(?:;|//)[^\r\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_STATE = re.compile(
    r"""
    (?:^|\r)[ \t]*[^\s:]+[ \t]*:  # a label; a modifier such as offset:4 never comes first
    | (?<!\d)\.(?!\d) | \.[^\W\d]  # a directive, or a symbol of the assembler's own
    | =  # an assignment
    | \$\{: | \$\(  # a number that LLVM counts up, or text that it chooses
    """,
    re.MULTILINE | re.VERBOSE,
)
_SYMBOL_MARK = re.compile(r'[@"]')
_OPERAND = re.compile(r"(?<![\w$])[^\W\d][\w$]*+(?!:)")


def obstacle(module: Module, texts: Collection[str]) -> str | None:
    """Returns why the module that has these pieces of assembly must stay whole."""
    if not texts or module.platform.joins_units:  # one assembler then sees it all
        return None
    code = "\n".join(_COMMENT.sub(" ", text) for text in texts)
    if _STATE.search(code):
        return "its inline assembly has directives, labels or counters"
    aliases = {alias.name for alias in module.aliases()}
    for word in sorted(set(_OPERAND.findall(code))):
        if word in aliases or module.function(word) or module.variable(word):
            return f"its inline assembly names {readable(word)}"
    if _SYMBOL_MARK.search(code):
        return "its inline assembly names a symbol"
    return None

"""How long a C++ name is, told from its symbol without writing the name out.

A symbol may refer back to its own parts, so its name can double with each level of a nested type.
This follows the grammar of the Itanium ABI, and keeps only the length of each part.
"""

import functools
import re
from collections.abc import Callable

_MOST_GROWTH, _ALWAYS_FINE = 200, 4096  # a name's length, by its symbol's and in characters
_TOLERANCE = 4  # of the estimate
_FEW_REFERENCES = 6
_DEEPEST = 150
_WORD = 6  # the length of a keyword, a number or an operator

_REFERENCE = r"S[0-9A-Z]{0,4}_|T\d{0,4}_|Dp"
_LENGTH = r"\d{1,9}"
_SUBSTITUTION = r"S(?:[absiod]|([0-9A-Z]{0,6})_)"
_PARAMETER = r"T(?:L\d+_)?(\d{0,6})_"
_BUILT_IN = r"[a-jlmnostv-z]|D[acdefhinsu]|DF\d+[_xb]"
_MODIFIER = r"[PROCG]|[rVK]++(?!F|D[oOwx])|A\d*_|Dv\d+_"
_UNARY = "ng|ps|ad|de|co|nt|pp_?|mm_?|aw|sz|az|dl|da|te|nx|tw|sZ|f[lr].."
_BINARY = "f[LR]..|a[NSan]|cm|d[Vstvx]|e[Ooq]|g[et]|ix|l[Sest]|m[ILil]|ne|o[Ror]|p[Llmt]|r[MSms]|ss"
# By the pattern of an expression's start, what follows it: types, expressions, source names,
# and in capitals lists of expressions or template arguments.
_EXPRESSIONS = {
    r"fpT|tr|f(?:L\d+)?p[rVK]*\d*_": "",
    _UNARY: "e",
    "st|at|ti": "t",
    "[dscr]c": "te",
    "qu|dX": "eee",
    "c[lp]|il": "E",
    "tl": "tE",
    "di": "se",
    "sP": "A",
    r"u(?=\d)": "sA",
    _BINARY: "ee",
}


class _Unreadable(Exception):
    pass


def limit(symbol: str) -> int:
    """Returns the length of the longest name that is shown in place of this symbol."""
    return _ALWAYS_FINE + _MOST_GROWTH * len(symbol)


@functools.cache
def is_affordable(symbol: str) -> bool:
    """Returns whether a demangler would write no more than a few times the limit."""
    if len(symbol) < _ALWAYS_FINE and len(re.findall(_REFERENCE, symbol)) <= _FEW_REFERENCES:
        return True
    length = estimate(symbol)
    return length is not None and length <= _TOLERANCE * limit(symbol)


def as_bytes(symbol: str) -> str:
    """Returns it with one character for each byte, as the lengths in a symbol count bytes."""
    return symbol.encode(errors="replace").decode("latin-1")


def estimate(symbol: str) -> int | None:
    """Returns None for a symbol that is not understood."""
    try:
        return _Reader(as_bytes(symbol).removeprefix("_Z")).encoding()
    except (_Unreadable, RecursionError):
        return None


class _Reader:
    """Each method reads the part of the grammar that it is named for, and returns its length."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._at = 0
        self._depth = 0
        self._substitutions: list[int] = []
        self._parameters: list[int] = []  # of a pack, the length of one element
        self._last_pack = self._longest_pack = 1

    def encoding(self) -> int:
        if self._take("T[VTIS]"):
            return self._type()
        if self._take("TA"):
            return self._argument()
        self._take(r"GV|GR|T[WH]|Tc?(?:hn?\d+_|vn?\d+_n?\d+_)+")
        outer = self._parameters
        length = self._name(binds=True)
        if self._take("Ua9enable_ifI"):
            length += self._list(self._argument)
        while not self._take(r"(?=[E._]|$)"):
            length += self._expression() if self._take("Q") else self._type()
        self._parameters = outer
        return length

    def _take(self, pattern: str) -> re.Match[str] | None:
        if match := re.compile(pattern).match(self._text, self._at):
            self._at = match.end()
        return match

    def _need(self, pattern: str) -> re.Match[str]:
        if not (match := self._take(pattern)):
            raise _Unreadable
        return match

    def _sees(self, *starts: str) -> bool:
        return self._text.startswith(starts, self._at)

    def _list(self, read: Callable[[], int], end: str = "E") -> int:
        length = 2
        while not self._take(end):
            length += 2 + read()
        return length

    def _noted(self, length: int) -> int:
        """Makes a part one that later ones can refer to."""
        self._substitutions.append(length)
        return length

    def _source_name(self) -> int:
        length = int(self._need(_LENGTH)[0])
        self._at += length
        if self._at > len(self._text):
            raise _Unreadable
        return length

    def _name(self, binds: bool = False) -> int:
        """With `binds`, its template arguments are what parameters refer to from here on."""
        if self._take("NH?[rVK]*[RO]?"):
            return self._nested_name(binds)
        if self._take("Z"):
            length = self.encoding()
            self._need(r"E(?:d\d*_)?")
            length += _WORD if self._take("s") else self._name(binds)
            self._take(r"_\d|__\d+_")
            return length
        if not self._take("St") and self._sees("S"):
            return self._substitution() + self._arguments(binds)
        length = self._unqualified_name()
        return self._noted(length) + self._arguments(binds) if self._sees("I") else length

    def _nested_name(self, binds: bool) -> int:
        length = 0
        if not self._take("St") and self._sees("S"):
            length = self._substitution()
        while True:
            if self._sees("I"):
                length += self._arguments(binds)
            elif self._sees("T"):
                length += self._parameter()
            elif self._take("D[tT]"):
                length += self._list(self._expression)
            else:
                length += 2 + self._unqualified_name()
            if self._take("M?E"):
                return length
            self._take("M")
            self._noted(length)

    def _unqualified_name(self) -> int:
        self._take("F?L?")
        if self._take(r"(?:li|v\d)?(?=\d)"):
            length = self._source_name()
        elif self._take("Ul"):
            length = self._lambda()
        elif self._take(r"cv|CI\d"):
            length = self._type()
        elif self._take("DC"):
            length = self._list(self._source_name)
        else:
            self._need(r"U[tb]\d*_|[CD]\d|[a-z][a-zA-Z]")
            length = _WORD
        while self._take("B"):
            length += self._source_name()
        return length

    def _lambda(self) -> int:
        outer, self._parameters = self._parameters, []  # its own are written as `auto`
        length = _WORD
        while not self._take(r"E\d*_"):
            if self._take("Q"):
                length += self._expression()
            else:
                length += self._declaration() or self._type()
        self._parameters = outer
        return length

    def _substitution(self) -> int:
        number = self._need(_SUBSTITUTION)[1]
        if number is None:
            return 3 * _WORD
        index = int(number, 36) + 1 if number else 0
        if index >= len(self._substitutions):
            raise _Unreadable
        return self._substitutions[index]

    def _parameter(self) -> int:
        number = self._need(_PARAMETER)[1]
        index = int(number) + 1 if number else 0
        return self._parameters[index] if index < len(self._parameters) else _WORD

    def _declaration(self) -> int:
        """Reads that of a template parameter, if one follows."""
        self._take("(?:Tp)+")
        if self._take("Tn"):
            return self._type()
        if self._take("Tk"):
            return self._name()
        if self._take("Tt"):
            return self._list(lambda: self._declaration() or self._argument())
        return _WORD if self._take("Ty") else 0

    def _arguments(self, binds: bool = False) -> int:
        if not self._take("I"):
            return 0
        length, parameters = 2, list[int]()
        if binds:
            self._parameters = parameters
        while not self._take("E"):
            self._declaration()
            is_pack, argument = self._sees("J"), self._argument()
            length += 2 + argument
            parameters.append(argument // self._last_pack if is_pack else argument)
            if binds and is_pack:
                self._longest_pack = max(self._longest_pack, self._last_pack)
        return length

    def _argument(self) -> int:
        self._declaration()
        if self._take("X"):
            return self._list(self._expression)
        if self._take("Q") or self._sees("L"):
            return self._expression()
        if self._take("J"):
            elements = []
            while not self._take("E"):
                elements.append(2 + self._argument())
            self._last_pack = max(len(elements), 1)
            return sum(elements)
        return self._type()

    def _type(self) -> int:
        if self._take(_BUILT_IN):
            return _WORD
        if self._sees("S") and not self._sees("St"):
            length = self._substitution()
            if not self._sees("I"):
                return length
        else:
            length = 0
        self._depth += 1
        if self._depth > _DEEPEST:
            raise _Unreadable
        length += self._arguments() if length else self._compound_type()
        self._depth -= 1
        return self._noted(length)

    def _compound_type(self) -> int:
        if self._take(_MODIFIER):
            return 2 + self._type()
        if self._take("N(?![HrVKRO])"):
            return self._nested_name(binds=False)
        if self._take("(?=T[L0-9_])"):
            length = self._parameter()
            return self._noted(length) + self._arguments() if self._sees("I") else length
        if self._take(r"[rVK]*(?=F|D[oOwx])"):
            return self._function_type()
        if self._take("D[tT]"):
            return self._list(self._expression)
        if self._take("Dp"):
            return self._type() * self._longest_pack
        return self._rare_type()

    def _function_type(self) -> int:
        length = 0
        if self._take("DO"):
            length = self._list(self._expression)
        elif self._take("Dw"):
            length = self._list(self._type)
        self._need("(?:Do)?(?:Dx)?FY?")
        return length + self._list(self._type, "[RO]?E")

    def _rare_type(self) -> int:
        if self._take("M"):
            return self._type() + self._type()
        if self._take("A|Dv_?"):
            return self._list(self._expression, "_") + self._type()
        if self._take("D[BU]"):
            return _WORD if self._take(r"\d+_") else self._list(self._expression, "_")
        if self._take(r"U(?=\d)"):
            return self._source_name() + self._arguments() + self._type()
        if self._take("u"):
            return self._source_name() + self._arguments()
        self._take("T[sue]|D[kK]")
        return self._name()

    def _expression(self) -> int:
        self._take("gs")
        if self._take("L"):
            return self._literal()
        if self._sees("T"):
            return self._parameter()
        if self._take("sp"):
            return self._expression() * self._longest_pack
        if self._take(r"(?=sr|on|dn|\d)"):
            return self._unresolved_name()
        readers: dict[str, Callable[[], int]] = {
            "t": self._type,
            "e": self._expression,
            "s": self._source_name,
            "E": lambda: self._list(self._expression),
            "A": lambda: self._list(self._argument),
        }
        for start, operands in _EXPRESSIONS.items():
            if self._take(start):
                return _WORD + sum(readers[operand]() for operand in operands)
        return self._rare_expression()

    def _rare_expression(self) -> int:
        if self._take("cv"):
            length = self._type()
            return length + (
                self._list(self._expression) if self._take("_") else self._expression()
            )
        if self._take("n[wa]"):
            length = self._list(self._expression, "_") + self._type()
            self._take("pi")
            return length + self._list(self._expression)
        if self._take("so|mc"):
            length = self._type() + self._expression()
            self._need(r"n?\d*(?:_\d*)*p?E")
            return length
        length = self._list(self._type, "_") if self._need("r[qQ]")[0] == "rQ" else 0
        return length + self._list(self._requirement)

    def _requirement(self) -> int:
        if self._take("T"):
            return self._type()
        self._need("[XQ]")
        length = self._expression()
        self._take("N")
        return length + self._name() if self._take("R") else length

    def _literal(self) -> int:
        length = self.encoding() if self._take("_?Z") else self._type()
        return length + len(self._need(r"[0-9a-fn_]*E")[0])

    def _unresolved_name(self) -> int:
        length = 0
        if self._take("srN"):
            length = self._unresolved_type() + self._list(self._simple_name)
        elif self._take(r"sr(?=\d)"):
            length = self._list(self._simple_name)
        elif self._take("sr"):
            length = self._unresolved_type()
        if self._take(r"dn(?!\d)"):
            return length + self._unresolved_type()
        self._take("on|dn")
        return length + self._simple_name()

    def _unresolved_type(self) -> int:
        if self._sees("T"):
            return self._noted(self._parameter()) + self._arguments()
        if self._sees("S"):
            return self._substitution() + self._arguments()
        return self._type() + self._arguments()

    def _simple_name(self) -> int:
        return self._unqualified_name() + self._arguments()

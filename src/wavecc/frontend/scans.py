"""The two things that we read from the text of C++: include guards and the names of processors."""

import re

_SPLICE = re.compile(rb"\\[ \t\f\v]*\n")
# With each kind of token in which a quote or the start of a comment means nothing.
_COMMENT = re.compile(
    rb"""//[^\n\r]* | /\*.*?\*/ | (
        "(?<=R") ([^\s()\\]{0,16}) \( .*? \) \2 "
      | "(?:[^"\\\n\r]++|\\.)*"? | '(?:[^'\\\n\r]++|\\.)*'?
      | (?<![\w.]) \.?[0-9] [\w.]*+ (?:'\w[\w.]*+)+
      | \#[ \t]*include\w*[ \t]*<[^>\n]*
    )""",
    re.DOTALL | re.VERBOSE,
)
_GUARD = re.compile(rb"\s*#\s*(?:pragma\s+once|ifndef\s+(\w+)\s*#\s*define\s+\1\b)")
_CONDITIONAL = re.compile(rb"^[ \t]*#[ \t]*(if|el|endif)[^\n]*", re.MULTILINE)
# It starts only where a word does, or a long word would cost the square of its length.
_OF_PROCESSOR = re.compile(rb"\b\w*?(?:gfx|amdgcn_processor|amdgcn_target_id)\w*")


def processor_words(text: bytes) -> list[str]:
    """Returns the words by which a file may ask which processor it is compiled for.

    A whole macro counts even in what looks like a comment, as we can be wrong about those.
    """
    text = _spliced(text)
    if b"gfx" not in text and b"amdgcn_processor" not in text and b"amdgcn_target" not in text:
        return []
    whole = [word for word in _OF_PROCESSOR.findall(text) if word.startswith(b"__")]
    words = {*whole, *_OF_PROCESSOR.findall(_without_comments(text))}
    return sorted(word.decode() for word in words)


def has_guard(text: bytes) -> bool:
    """Whether including it again does nothing."""
    text = _without_comments(_spliced(text))
    if not (guard := _GUARD.match(text)) or not guard[1]:
        return bool(guard)
    depth = 0
    for each in _CONDITIONAL.finditer(text):
        depth += {b"if": 1, b"el": 0, b"endif": -1}[each[1]]
        if depth == 0 or (depth == 1 and each[1] == b"el"):
            is_undone = re.search(rb"undef\s+%s\b" % guard[1], text)
            return depth == 0 and not text[each.end() :].strip() and not is_undone
    return False


def _spliced(text: bytes) -> bytes:
    """With no byte order mark, and one kind of line end."""
    text = text.removeprefix(b"\xef\xbb\xbf")
    text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text
    return _SPLICE.sub(b"", text)


def _without_comments(text: bytes) -> bytes:
    return _COMMENT.sub(lambda token: token[1] or b" ", text)

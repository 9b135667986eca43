"""Finding the names of processors in the text of C++."""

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
# Both begin with a literal and are short, so a long word costs no more than any other text.
_FROM_GFX = re.compile(rb"gfx\w{0,32}")
_FROM_AMDGCN = re.compile(rb"amdgcn_(?:processor|target_id)\w{0,32}")
# Past these, a closer look at a generated file could cost more than the front end that it saves.
_MOST_MENTIONS, _MOST_BYTES_LEXED = 20_000, 4 << 20
_LINE_MARKER = re.compile(rb'\n# \d+ ".*')
_MARGIN = re.compile(rb"\w{0,3}\Z")


def processor_words(text: bytes) -> list[str]:
    """Returns the words by which a file may ask which processor it is compiled for.

    A whole macro counts even in what looks like a comment, as we can be wrong about those.
    """
    text = _spliced(text)
    if text.count(b"gfx") + text.count(b"amdgcn_") > _MOST_MENTIONS:
        return ["gfx"]
    words = _words_in(text)
    whole = {word for word in words if word.startswith(b"__")}
    if whole != words and len(text) <= _MOST_BYTES_LEXED:
        words = whole | _words_in(_without_comments(text))
    return sorted(word.decode() for word in words)


def in_preprocessed(text: bytes) -> list[str]:
    """Returns the same for the preprocessor's output, which has no comments but many paths."""
    return sorted(word.decode() for word in _words_in(_LINE_MARKER.sub(b"", text)))


def _words_in(text: bytes) -> set[bytes]:
    """Returns the words. A long one is cut, but stays too long to be in a processor's macro."""
    words = set()
    for match in (*_FROM_GFX.finditer(text), *_FROM_AMDGCN.finditer(text)):
        before = _MARGIN.findall(text[max(match.start() - 3, 0) : match.start()])[0]
        words.add(before + match[0])
    return words


def _spliced(text: bytes) -> bytes:
    """Returns it with no splices, no byte order mark, and one kind of line end."""
    text = text.removeprefix(b"\xef\xbb\xbf")
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return _SPLICE.sub(b"", text)


def _without_comments(text: bytes) -> bytes:
    return _COMMENT.sub(lambda token: token[1] or b" ", text)

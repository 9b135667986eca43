"""The headers of the system, of the runtime and of its libraries with which a source file starts.

This is no preprocessor. It knows comments and plain `#include` lines, and stops at all else.
"""

import re
from typing import NamedTuple

LIBRARIES = ("rocprim/", "hipcub/", "thrust/", "cub/")
_OF_RUNTIMES = ("hip/", "cuda.h", "cuda_runtime.h", "cuda_runtime_api.h")

_C = """
    assert ctype errno fenv float inttypes limits locale math setjmp signal stdarg stdbool stddef
    stdint stdio stdlib string time uchar wchar wctype
"""
_POSIX = """
    dirent dlfcn fcntl getopt libgen malloc memory pthread strings unistd
    sys/mman sys/resource sys/stat sys/time sys/types
"""
_CXX = """
    algorithm any array atomic bit bitset charconv chrono complex concepts condition_variable deque
    exception filesystem forward_list fstream functional future initializer_list iomanip ios iosfwd
    iostream istream iterator limits list locale map memory mutex new numbers numeric optional
    ostream queue random ranges ratio regex set shared_mutex span sstream stack stdexcept streambuf
    string string_view system_error thread tuple type_traits typeindex typeinfo unordered_map
    unordered_set utility valarray variant vector
"""
STANDARD_HEADERS = frozenset(
    [f"{name}.h" for name in (_C + _POSIX).split()]
    + [f"c{name}" for name in _C.split()]
    + _CXX.split()
)

_SCAN_LIMIT = 1 << 16
_BLOCK_COMMENT = r"/\*(?>.*?\*/)"
_LINE_COMMENT = r"//[^\n]*+"
_INCLUDE = re.compile(
    rf"(?>(?:[ \t\n]|{_LINE_COMMENT}|{_BLOCK_COMMENT})*)"
    r'#[ \t]*include[ \t]*(?:<([\w/.]+)>|"([\w/.]+)")'
    rf"(?>(?:[ \t]|{_BLOCK_COMMENT})*)(?:{_LINE_COMMENT})?\n",
    re.DOTALL,
)
# A line splice, also as a trigraph, can move the end of a comment.
_SPLICE = re.compile(r"(?:\\|\?\?/)[ \t\f\v]*\n")


class Include(NamedTuple):
    name: str
    is_quoted: bool  # so it is what it seems only if the source's own folder has no such file

    def __str__(self) -> str:
        return f'#include "{self.name}"\n' if self.is_quoted else f"#include <{self.name}>\n"


def read(path: str) -> list[Include]:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            text = file.read(_SCAN_LIMIT)
    except OSError:
        return []
    includes, position = [], 0
    while include := _INCLUDE.match(text, position):
        name = include[1] or include[2]
        is_known = name in STANDARD_HEADERS or name.startswith(_OF_RUNTIMES + LIBRARIES)
        if not is_known or ".." in name or _SPLICE.search(text, position, include.end()):
            break
        includes.append(Include(name, bool(include[2])))
        position = include.end()
    return includes

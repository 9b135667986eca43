"""The headers that every project has: those of C, C++ and POSIX, and of the GPU's runtime."""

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


def is_usual(name: str) -> bool:
    return name in STANDARD_HEADERS or name.startswith(_OF_RUNTIMES)

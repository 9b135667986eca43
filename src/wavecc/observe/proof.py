"""A header and two sources with one of each thing that the library must see.

Another build of clang may call other functions, or have inlined one that we hook. So nothing that
the library says of a clang counts until it has seen all of these.
"""

import zlib

from wavecc.observe.log import Observation

HEADER = b"""
#if __has_include("absent.h") || __has_include("absent/absent.h")
#endif
_Pragma("push_macro(\\"BY_OPERATOR\\")")
#pragma GCC visibility push(default)
#define BOTH_SIDES inline __attribute__((host, device))
#define PASTE(a, b) a##b
int PASTE(__g, fx1__);
void on_host();
__attribute__((device)) void declared();
BOTH_SIDES void calls_host() { on_host(); }
BOTH_SIDES void throws() { throw 1; }
const char *names[] = {__BASE_FILE__, __TIME__};
auto lambda = [] {};
int placed __attribute__((section("planted")));
static const int tag __attribute__((type_tag_for_datatype(planted, int))) = 1;
constexpr const char *spelled = __FILE__;
template <class> constexpr const char *saved() { return __builtin_FILE(); }
"""
SOURCE = b"""
static_assert(__builtin_strcmp(spelled, saved<int>()) == 0);
__attribute__((global)) void kernel() { calls_host(); throws(); }
__attribute__((device)) void declared() {}
const char *stamp = __TIMESTAMP__;
"""
ASSEMBLING = b'asm(".incbin \\"/dev/null\\"");'
HOST_FLAGS = ("-cc1", "-triple", "x86_64-unknown-linux-gnu", "-emit-obj", "-x", "c++")
DEVICE_FLAGS = (
    *("-cc1", "-triple", "amdgcn-amd-amdhsa", "-aux-triple", "x86_64-unknown-linux-gnu"),
    *("-fcuda-is-device", "-fcxx-exceptions", "-fexceptions", "-std=c++17", "-w", "-x", "hip"),
)

_PRAGMAS = {'push_macro ( "BY_OPERATOR" )', "GCC visibility push ( default )"}


def holds(building: Observation, using: Observation, assembling: Observation) -> bool:
    """Whether the three runs, one on each text, saw all that was planted."""
    seen = {sighting.path.rpartition("/")[2]: sighting for sighting in building.sightings}
    absent = {name for name, sighting in seen.items() if not sighting.status}
    checksums = {sighting.checksum for sighting in (*building.sightings, *using.sightings)}
    return (
        absent >= {"absent.h", "absent"}
        and checksums >= {zlib.crc32(HEADER), zlib.crc32(SOURCE)}
        and building.doubts == using.doubts == ["uses the date or the time"]
        and _PRAGMAS.issubset(map(" ".join, building.pragmas))
        and building.pasted == ["__gfx1__"]
        and "__BASE_FILE__" in building.builtin_macros
        and len(building.unsaved) == 3
        and len(building.deferred) == 2
        and using.reached >= building.deferred
        and using.called == {"calls_host", "throws"}
        and using.defines_declared
        and assembling.assembler_read_files
    )

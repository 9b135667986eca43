"""A header and two sources with one of each thing that the library must see.

Another build of clang may call other functions, or have inlined one that we hook. So nothing that
the library says of a clang counts until it has seen all of these.
"""

import zlib
from collections.abc import Sequence

from wavecc.observe.log import Observation, Skip

STUB = b'#if __LINE__\n#include "planted.h"\n#endif\n'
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
struct Scope { static_assert([] { return true; }()); static int member; };
static __attribute__((device)) int variable, only_on_device;
__attribute__((device)) int level() { return __INCLUDE_LEVEL__ + only_on_device; }
class Friendly { friend void befriended(); };
template <class> struct Instance {};
template struct Instance<int>;
#ifdef ASKED_FOR
#endif
BOTH_SIDES int uses_variable() { return variable; }
namespace first { __attribute__((device)) void early() {} }
__attribute__((device)) void late() {}
int placed __attribute__((section("planted")));
static const int tag __attribute__((type_tag_for_datatype(planted, int))) = 1;
constexpr const char *spelled = __FILE__;
template <class> constexpr const char *saved() { return __builtin_FILE(); }
"""
_SKIPPED = b"#error This must be passed over.\n"
_BEGINNING = b"#pragma once\n" + _SKIPPED
MIDDLE = _BEGINNING + b"void befriended() {}\n"
SOURCE = (
    _SKIPPED
    + b"""#include "middle.h"
static_assert(__builtin_strcmp(spelled, saved<int>()) == 0);
__attribute__((global)) void kernel() { if (false) { calls_host(); throws(); } }
int Scope::member = [] { return 1; }();
__attribute__((device)) void declared() {}
static struct { __attribute__((device)) void method() {} } unnamed;
__attribute__((device)) void names_it() { decltype(unnamed)().method(); }
const char *stamp = __TIMESTAMP__;
#pragma clang diagnostic ignored "-Wpass-failed"
"""
)
BACK_END = b"""
asm(".incbin \\"/dev/null\\"");
asm(".include \\"/dev/./null\\"");
__attribute__((warning("planted"))) void warns();
void calls() { warns(); }
"""
# Each of the sources must be stopped after this header has instantiated its templates.
AHEAD = b"""
namespace outer { inline namespace inner { struct Tag {}; } int found(...); }
template <class T> inline int always = sizeof(found(T()));
template <class T> __attribute__((host, device)) void nested() {}
template <class T> __attribute__((device)) void pending() {}
template <class T> int on_host() { nested<T>(); return always<T>; }
int start() { return on_host<outer::Tag>(); }
__attribute__((device)) void on_device() { pending<int>(); }
template <class T> struct Trait { static const int member; };
extern const int late;
constexpr int evaluated();
struct Incomplete;
"""
# None of these may instantiate anything.
NOT_AHEAD = (
    b"int run(); template <class> int ran = run(); int use() { return ran<int>; }",
    b"template <class> __attribute__((used)) void kept() {} void use() { kept<int>(); }",
)
AFTER_AHEAD = (
    b"namespace outer { inline namespace other { void found(Tag); } }",
    b"template <class T> struct Trait<T *> {};",
    b"template <class T> inline int always<T *> = 2;",
    b"template <class T> const int Trait<T>::member = 1;",
    b"extern template struct Trait<int>;",
    b"extern template int on_host<outer::Tag>();",
    b"const int late = 1;",
    b"constexpr int evaluated() { return 1; }",
    b"struct Incomplete {};",
)
NAMING_FILES = b"""
#line 1 "macro"
const char *by_macro = __FILE__;
#line 1 "builtin"
const char *by_builtin = __builtin_FILE();
"""
HOST_FLAGS = ("-cc1", "-triple", "x86_64-unknown-linux-gnu", "-emit-obj", "-w", "-x", "c++")
DEVICE_FLAGS = (
    *("-cc1", "-triple", "amdgcn-amd-amdhsa", "-aux-triple", "x86_64-unknown-linux-gnu"),
    *("-fcuda-is-device", "-fcxx-exceptions", "-fexceptions", "-std=c++17", "-w", "-x", "hip"),
)

_PRAGMAS = {'push_macro ( "BY_OPERATOR" )', "GCC visibility push ( default )"}


def skips(source: str, middle: str) -> list[Skip]:
    return [Skip(0, len(_SKIPPED), source), Skip(1, len(_BEGINNING), middle)]


def holds(building: Observation, using: Observation, back_end: Observation, ir: bytes) -> bool:
    """Returns whether the three runs, one on each text, saw all that was planted.

    `ir` is what became of `SOURCE`.
    """
    seen = {sighting.path.rpartition("/")[2]: sighting for sighting in building.sightings}
    absent = {name for name, sighting in seen.items() if not sighting.status}
    checksums = {sighting.checksum for sighting in (*building.sightings, *using.sightings)}
    header = building.entered.files[-1]
    return (
        absent >= {"absent.h", "absent"}
        and checksums >= {zlib.crc32(HEADER), zlib.crc32(SOURCE)}
        and building.doubts == using.doubts == ["uses the date or the time"]
        and _PRAGMAS.issubset(map(" ".join, building.pragmas))
        and building.pasted == ["__gfx1__"]
        and building.entered.depths == [0, 1, 1]
        and [use[2:] for use in building.used_by_host] == [(True, "variable", header)]
        and b"@_ZL8variable = addrspace" in ir
        and " ASKED_FOR " in building.capitals
        and len(building.lambda_scopes) == 2
        and len(building.lambda_scopes.keys() & using.lambda_scopes) == 1
        and 0 < ir.find(b"5early") < ir.find(b"4late")
        and len(building.unsaved) == 6
        and len(building.deferred) == 2
        and using.names_unnamed_type
        and using.reached >= building.deferred
        and using.called == {"calls_host", "throws"}
        and (using.skips, using.uses) == (2, 1)
        and len(building.friends & using.defined.keys()) == 1
        and [*using.defined.values()] == [header, header]
        and len(back_end.beyond_ir) == 3
    )


def holds_for_warnings(using: Observation) -> bool:
    """Returns the same for the trial of which warnings are silenced."""
    return "_Z6kernelv" in using.silenced


def holds_for_names(seen: Observation | None) -> bool:
    """Returns the same for a run on `NAMING_FILES`."""
    return seen is not None and seen.named == ["builtin", "macro"]


def holds_ahead(building: Observation, using: Sequence[Observation | None]) -> bool:
    """Returns the same for a run on `AHEAD`, and one on each source of `AFTER_AHEAD`."""
    return len(building.device_instances) == 1 and all(
        seen and seen.against_ahead for seen in using
    )

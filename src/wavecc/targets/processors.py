"""The AMD processors of LLVM 22. A test compares this table with what clang reports."""

from typing import NamedTuple


class Processor(NamedTuple):
    name: str
    wave_size: int | None  # the default; None if it is chosen when the code is loaded
    features: tuple[str, ...]  # those a target ID may name, in canonical order
    aliases: tuple[str, ...]


FEATURES = ("sramecc", "xnack")
_XNACK = ("xnack",)

# Each word is a processor, followed by its aliases after "=".
_GROUPS: tuple[tuple[int | None, tuple[str, ...], str], ...] = (
    (64, (), "gfx600=tahiti gfx601=pitcairn=verde gfx602=hainan=oland"),
    (64, (), "gfx700=kaveri gfx701=hawaii gfx702 gfx703=kabini=mullins gfx704=bonaire gfx705"),
    (64, (), "gfx802=iceland=tonga gfx803=fiji=polaris10=polaris11 gfx805=tongapro"),
    (64, _XNACK, "gfx801=carrizo gfx810=stoney"),
    (64, _XNACK, "gfx900 gfx902 gfx904 gfx909 gfx90c gfx9-generic"),
    (64, FEATURES, "gfx906 gfx908 gfx90a gfx942 gfx950 gfx9-4-generic"),
    (32, _XNACK, "gfx1010 gfx1011 gfx1012 gfx1013 gfx10-1-generic"),
    (32, (), "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 gfx10-3-generic"),
    (32, (), "gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153 gfx11-generic"),
    (32, (), "gfx1200 gfx1201 gfx12-generic gfx1250 gfx1251"),
    (None, (), "amdgcnspirv"),
)

PROCESSORS = tuple(
    Processor(name, wave_size, features, tuple(aliases))
    for wave_size, features, words in _GROUPS
    for name, *aliases in (word.split("=") for word in words.split())
)
BY_NAME = {name: each for each in PROCESSORS for name in (each.name, *each.aliases)}

# Processors that older LLVMs knew, with what took their place.
WITHDRAWN = {"gfx940": "gfx942", "gfx941": "gfx942"}

# What clang builds for when it is given no target.
DEFAULT = BY_NAME["gfx906"]

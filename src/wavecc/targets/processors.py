"""These are the AMD processors of LLVM 22 to 24. Tests compare the columns with LLVM's."""

import re
from collections.abc import Iterator
from typing import NamedTuple

KIB = 1024
MAX_THREADS = 1024  # in a block, on every processor; also the bound of a kernel that states none


class Hardware(NamedTuple):
    """Waves compete for these, in the default wave size and mode (see AMDGPUBaseInfo.cpp)."""

    wave_size: int
    max_waves: int  # for each SIMD
    vgprs: int  # for each lane of a SIMD
    vgpr_granule: int
    lds_pool: int = 64 * KIB  # for the SIMDs that can share a block
    lds_per_block: int = 64 * KIB
    lds_granule: int = 512  # in which it is allocated, which LLVM 22 may encode otherwise
    barriers: int = 16
    vgpr_code: int = 4  # the unit in which a kernel descriptor counts them
    sgpr_steps: tuple[int, ...] = ()  # each step that a kernel exceeds costs it one wave
    has_wgp: bool = False  # two compute units can share a block
    most_vgprs: int = 256  # that a wave can name, with any AGPRs of the same file


# The granules of LDS from gfx950 and gfx10.3 on are those of llvm-project 208046 and 219495.
_GFX7 = Hardware(64, 10, 256, 4, sgpr_steps=(48, 56, 64, 72, 80))
_GFX6 = _GFX7._replace(lds_pool=32 * KIB, lds_per_block=32 * KIB, lds_granule=256)
_GFX8 = _GFX7._replace(sgpr_steps=(80, 88, 100))
_CDNA2 = Hardware(64, 8, 512, 8, vgpr_code=8, sgpr_steps=(100,), most_vgprs=512)
_CDNA4 = _CDNA2._replace(lds_pool=160 * KIB, lds_per_block=160 * KIB, lds_granule=1280)
_RDNA1 = Hardware(32, 20, 1024, 8, lds_pool=128 * KIB, barriers=32, vgpr_code=8, has_wgp=True)
_RDNA2 = _RDNA1._replace(max_waves=16, vgpr_granule=16, lds_granule=1024)
_RDNA3 = _RDNA2._replace(vgprs=1536, vgpr_granule=24)
_GFX125 = Hardware(32, 16, 1024, 16, 320 * KIB, 320 * KIB, 2048, vgpr_code=16, most_vgprs=1024)
_GFX13 = _RDNA2._replace(lds_pool=192 * KIB, lds_per_block=192 * KIB)


class Processor(NamedTuple):
    name: str
    aliases: tuple[str, ...]
    mach: int  # the low byte of a code object's ELF flags
    features: tuple[str, ...]  # those a target ID may name, in canonical order
    generic: str  # the generic target whose code it runs, if there is one
    instruction_set: str  # named after its first processor
    hardware: Hardware | None  # None if the code is compiled when it is loaded

    @property
    def wave_size(self) -> int | None:
        return self.hardware.wave_size if self.hardware else None

    @property
    def is_generic(self) -> bool:
        return self.name.endswith("-generic")

    @property
    def is_portable(self) -> bool:
        """Returns whether its code is for several processors."""
        return self.is_generic or self.name == "amdgcnspirv"

    @property
    def members(self) -> list[str]:
        """Returns the processors that this generic target serves."""
        return sorted(other.name for other in PROCESSORS if other.generic == self.name)

    @property
    def usual_members(self) -> list[str]:
        """Returns those that every LLVM knows which knows this generic target."""
        return [name for name in self.members if self.is_new or not BY_NAME[name].is_new]

    @property
    def is_new(self) -> bool:
        """Returns whether LLVM 22 lacks it."""
        return self.name in _AFTER_LLVM_22.split()

    @property
    def is_real(self) -> bool:
        return self.hardware is not None and not self.is_generic


_AFTER_LLVM_22 = """gfx1154 gfx1170 gfx1171 gfx1172 gfx11-7-generic gfx12-5-generic gfx1310
    gfx13-generic"""

FEATURES = ("sramecc", "xnack")
_XNACK = ("xnack",)

# Each word is name/mach, then any aliases after "=". A name in brackets is the processor whose
# instruction set all in the row share.
_ROWS: tuple[tuple[Hardware | None, tuple[str, ...], str, str], ...] = (
    (_GFX6, (), "", "gfx600/20=tahiti gfx601/21=pitcairn=verde gfx602/3a=hainan=oland"),
    (_GFX7, (), "", "gfx700/22=kaveri gfx701/23=hawaii gfx702/24 gfx703/25=kabini=mullins"),
    (_GFX7, (), "", "gfx704/26=bonaire gfx705/3b"),
    (_GFX8, (), "", "gfx802/29=iceland=tonga gfx803/2a=fiji=polaris10=polaris11"),
    (_GFX8, (), "", "gfx805/3c=tongapro"),
    (_GFX8, _XNACK, "", "gfx801/28=carrizo gfx810/2b=stoney gfx9-generic/51"),
    (_GFX8, _XNACK, "gfx9-generic", "[gfx900] gfx900/2c gfx902/2d gfx909/31 gfx90c/32"),
    (_GFX8, _XNACK, "gfx9-generic", "gfx904/2e"),
    (_GFX8, FEATURES, "gfx9-generic", "gfx906/2f"),
    (_GFX8, FEATURES, "", "gfx908/30"),
    (_CDNA2, FEATURES, "", "gfx90a/3f gfx9-4-generic/5f"),
    (_CDNA2, FEATURES, "gfx9-4-generic", "gfx942/4c"),
    (_CDNA4, FEATURES, "gfx9-4-generic", "gfx950/4f"),
    (_RDNA1, _XNACK, "gfx10-1-generic", "gfx1010/33 gfx1013/42"),
    (_RDNA1, _XNACK, "gfx10-1-generic", "[gfx1011] gfx1011/34 gfx1012/35"),
    (_RDNA1, _XNACK, "", "gfx10-1-generic/52"),
    (_RDNA2, (), "gfx10-3-generic", "[gfx1030] gfx1030/36 gfx1031/37 gfx1032/38 gfx1033/39"),
    (_RDNA2, (), "gfx10-3-generic", "[gfx1030] gfx1034/3e gfx1035/3d gfx1036/45"),
    (_RDNA2, (), "", "gfx10-3-generic/53 gfx11-generic/54"),
    (_RDNA3, (), "gfx11-generic", "[gfx1100] gfx1100/41 gfx1101/46"),
    (_RDNA2, (), "gfx11-generic", "[gfx1100] gfx1102/47 gfx1103/44"),
    (_RDNA2, (), "gfx11-generic", "[gfx1150] gfx1150/43 gfx1152/55 gfx1153/58 gfx1154/57"),
    (_RDNA3, (), "gfx11-generic", "[gfx1150] gfx1151/4a"),
    (_RDNA2, (), "gfx11-7-generic", "[gfx1170] gfx1170/5d gfx1171/5e gfx1172/5c"),
    (_RDNA2, (), "", "gfx11-7-generic/62"),
    (_RDNA3, (), "gfx12-generic", "[gfx1200] gfx1200/48 gfx1201/4e"),
    (_RDNA3, (), "", "gfx12-generic/59"),
    (_GFX125, (), "gfx12-5-generic", "gfx1250/49 gfx1251/5a"),
    (_GFX125, (), "", "gfx12-5-generic/5b"),
    (_GFX13, (), "gfx13-generic", "gfx1310/50"),
    (_GFX13, (), "", "gfx13-generic/63"),
    (None, (), "", "amdgcnspirv/0"),
)


def _processors() -> Iterator[Processor]:
    for hardware, features, generic, words in _ROWS:
        shared, _, words_of_row = words.removeprefix("[").rpartition("]")
        for head, *aliases in (word.split("=") for word in words_of_row.split()):
            name, mach = head.split("/")
            isa = shared or name
            yield Processor(name, tuple(aliases), int(mach, 16), features, generic, isa, hardware)


PROCESSORS = tuple(_processors())
BY_NAME = {name: row for row in PROCESSORS for name in (row.name, *row.aliases)}

# Older LLVMs knew these. Each has its mach, and the processor that took its place.
WITHDRAWN = {"gfx940": (0x40, "gfx942"), "gfx941": (0x4B, "gfx942")}

NAME_BY_MACH = {row.mach: row.name for row in PROCESSORS if row.mach}
NAME_BY_MACH |= {mach: name for name, (mach, _) in WITHDRAWN.items()}

SPIRV = BY_NAME["amdgcnspirv"]
DEFAULT = BY_NAME["gfx906"]  # what clang builds for when it is given no target
GENERIC_CODE_OBJECT_VERSION = 6  # the first that can name a generic target


def unlisted(name: str, features: tuple[str, ...] = ()) -> Processor:
    """Returns a processor that the table lacks. A pass that needs facts about it refuses."""
    return Processor(name, (), 0, features, "", name, None)


def hardware_of(name: str) -> Hardware | None:
    """This also knows the withdrawn processors, which old binaries still hold."""
    processor = BY_NAME.get(WITHDRAWN[name][1] if name in WITHDRAWN else name)
    return processor.hardware if processor else None


# AMD's builds of ROCm group processors into families, under names such as `gfx110X-all`.
# From TheRock's cmake/therock_amdgpu_targets.cmake: discrete, integrated and data-centre GPUs.
_OF_KIND = {
    "dgpu": "gfx900 gfx906 gfx1010 gfx1011 gfx1012 gfx1030 gfx1031 gfx1032 gfx1034 gfx1100 "
    "gfx1101 gfx1102 gfx1200 gfx1201",
    "igpu": "gfx90c gfx1033 gfx1035 gfx1036 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153",
    "dcgpu": "gfx908 gfx90a gfx942 gfx950 gfx1250",
}
_BY_KIND = {kind: names.split() for kind, names in _OF_KIND.items()}
_BY_KIND["all"] = " ".join(_OF_KIND.values()).split()
# TheRock has since split this series, and these are the members that it had.
_GFX90X = {
    "all": ["gfx906", "gfx908", "gfx90a"],
    "dcgpu": ["gfx906", "gfx908", "gfx90a"],
    "dgpu": ["gfx906"],
}


def family_members(family: str) -> list[str]:
    """Returns the processors of a family, or none for any other name."""
    series, dash, kind = family.lower().partition("-")
    if series in _BY_KIND and kind == "all":
        return sorted(_BY_KIND[series])
    if series == "gfx90x":  # with no kind, it is more likely a slip for gfx90a
        return _GFX90X.get(kind, [])
    if not dash and series.endswith("x"):
        kind = "all"
    if re.fullmatch(r"gfx\d+x", series):
        return sorted(name for name in _BY_KIND.get(kind, ()) if name[:-1] == series[:-1])
    return [name for name in _BY_KIND.get(kind, ()) if name == series]


def expanded(target: str) -> list[str]:
    """Returns a family's members with the features that follow its name, or else the target."""
    name, colon, features = target.partition(":")
    return [member + colon + features for member in family_members(name)] or [target]

"""The names, such as `gfx110X-all`, under which AMD's builds of ROCm group processors."""

import re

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


def members(family: str) -> list[str]:
    """The processors of a family. There are none for any other name."""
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
    """A family's members, each with the features that follow its name, or else the target."""
    name, colon, features = target.partition(":")
    return [member + colon + features for member in members(name)] or [target]

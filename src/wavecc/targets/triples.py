"""From LLVM 24 on, an AMD GPU's triple names its processor: `amdgpu9.42-amd-amdhsa` is gfx942."""

import re

AMD_ARCHITECTURES = ("amdgcn", _NAMING := "amdgpu")
OF_ANY = f"{_NAMING}-amd-amdhsa"


def processor_in(triple: str) -> str:
    """Returns nothing if it names none."""
    if not (named := re.match(rf"{_NAMING}(\d+)(?:\.(\w\w?)(s?))?-", triple)):
        return ""
    major, rest, is_strict = named.groups("")
    if len(rest) < 2:
        return "-".join(filter(None, (f"gfx{major}", rest, "generic")))
    return f"gfx{major}{rest}{'-strict' if is_strict else ''}"


def for_processor(triple: str, name: str) -> str:
    """An older triple stays as it is. With no name, a newer one is that of all processors."""
    if not triple.startswith(_NAMING):
        return triple
    version = name.removeprefix("gfx")
    if version.endswith("-generic"):
        version = version.removesuffix("-generic").replace("-", ".")
    else:
        version = re.sub(r"(\d+)(\w\w)(?:-(s)trict)?$", r"\1.\2\3", version)
    return f"{_NAMING}{version}-{triple.partition('-')[2]}"

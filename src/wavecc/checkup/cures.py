"""A cure must not tell the user to do what they have just done.

A cure is a list of remedies, joined by ", or ". Those who word one do not know who will show it.
"""

import re
from collections.abc import Mapping

from wavecc.toolchain.manifest import InstallRecord

LAST_RESORT = "report this to wavecc's authors, with the output of 'wavetool doctor'"

_OR = ", or "
_VARIABLE = r"[A-Z][A-Z_]{4,}"


def after_setup(cure: str, installed: InstallRecord | None, environ: Mapping[str, str]) -> str:
    """Returns what is left of a cure, now that `wavetool setup` has run in this environment."""
    done = ["run 'wavetool setup'"]
    if installed and installed.has_cuda:
        done.append("run 'wavetool setup --cuda'")
    remedies = [x for x in cure.split(_OR) if not x.startswith(tuple(done))]
    left = _OR.join(filter(None, (_under(environ, remedy) for remedy in remedies)))
    return left or (cure and LAST_RESORT)


def _under(environ: Mapping[str, str], remedy: str) -> str:
    """Returns the remedy in words that suit the variables that are set, or nothing."""
    name = next(filter(environ.get, re.findall(_VARIABLE, remedy)), None)
    if not name:
        return "" if re.match(f"unset {_VARIABLE}", remedy) else remedy
    if remedy.startswith(f"set {name} to "):
        return f"change {name} from {environ[name]} {remedy.removeprefix(f'set {name} ')}"
    if remedy.startswith("name a "):
        return f"name another {remedy.removeprefix('name a ')}"
    return remedy

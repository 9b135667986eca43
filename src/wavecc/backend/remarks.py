"""LLVM's remarks (`-Rpass`), where they must come from our back end to be true of its code."""

import os
import re
from collections.abc import Callable, Sequence

from wavecc.passes import inlining

_OPTIONS = {
    "-Rpass": "-pass-remarks",
    "-Rpass-missed": "-pass-remarks-missed",
    "-Rpass-analysis": "-pass-remarks-analysis",
}
_PLACE = re.compile(r"(.*?)(:\d+:\d+): ", re.DOTALL)


def options(flags: Sequence[str], steers_inliner: bool) -> list[str]:
    patterns = {option: [f"({pattern})"] for option, pattern in _patterns(flags).items()}
    for option in inlining.REMARK_OPTIONS if steers_inliner else ():
        patterns.setdefault(option, []).append(f"^{inlining.NAME}$")
    return [f"{option}={'|'.join(each)}" for option, each in patterns.items()]


def of_inliner(flags: Sequence[str], show: Callable[[str], None]) -> Callable[[str, bool], None]:
    """Passes on the inliner's remarks only if the user asked for them too."""
    patterns = _patterns(flags)
    passed, missed = (_selects_inliner(patterns.get(each)) for each in inlining.REMARK_OPTIONS)
    return lambda text, inlined: show(text) if (passed if inlined else missed) else None


def render(remark: str, flags: Sequence[str]) -> str:
    """In clang's shape. LLVM does not say which pass spoke, so only a lone flag can be named."""
    at = _PLACE.match(remark)
    place = f"{found_path(at[1])}{at[2]}: " if at and at[1] != "<unknown>" else ""
    flag = f" [{flags[0]}]" if len(flags) == 1 else ""
    return f"{place}remark: {remark[at.end() if at else 0 :]}{flag}\n"


def found_path(path: str) -> str:
    """LLVM leaves out the folders that a path shares with the working directory."""
    folder = os.getcwd()
    while not os.path.exists(path) and folder != "/":
        folder = os.path.dirname(folder)
        if os.path.exists(whole := os.path.join(folder, path)):
            return whole
    return path


def _patterns(flags: Sequence[str]) -> dict[str, str]:
    parts = (flag.partition("=") for flag in flags)
    return {_OPTIONS[name]: pattern or ".*" for name, _, pattern in parts if name in _OPTIONS}


def _selects_inliner(pattern: str | None) -> bool:
    try:
        return pattern is not None and re.search(pattern, inlining.NAME) is not None
    except re.error:
        return True

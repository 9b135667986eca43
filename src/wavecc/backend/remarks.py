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
FLAGS = {option: flag for flag, option in _OPTIONS.items()}
_PLACE = re.compile(r"(.*?)(:\d+:\d+): ", re.DOTALL)


def options(flags: Sequence[str], steers_inliner: bool) -> list[str]:
    patterns = {option: [f"({pattern})"] for option, pattern in _patterns(flags).items()}
    if steers_inliner:
        for option in inlining.REMARK_OPTIONS:
            patterns.setdefault(option, []).append(f"^{inlining.NAME}$")
    return [f"{option}={'|'.join(parts)}" for option, parts in patterns.items()]


def of_inliner(flags: Sequence[str], show: Callable[[str], None]) -> Callable[[str, bool], None]:
    """Returns a function that shows a remark of the inliner if the user asked for it too."""
    patterns = _patterns(flags)
    passed, missed = (_selects_inliner(patterns.get(name)) for name in inlining.REMARK_OPTIONS)

    def on_verdict(text: str, inlined: bool) -> None:
        if passed if inlined else missed:
            show(text)

    return on_verdict


def render(remark: str, flags: Sequence[str]) -> str:
    """Returns it in clang's shape. Only a lone flag is named, as LLVM does not say who spoke."""
    at = _PLACE.match(remark)
    place = f"{found_path(at[1])}{at[2]}: " if at and at[1] != "<unknown>" else ""
    flag = f" [{flags[0]}]" if len(flags) == 1 else ""
    return f"{place}remark: {remark[at.end() if at else 0 :]}{flag}\n"


def found_path(path: str) -> str:
    """Returns the path whole, as LLVM leaves out the folders that it shares with our own."""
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

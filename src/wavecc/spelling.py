"""The ways in which people spell a word, and what a misspelt one stands for."""

from collections.abc import Iterable

ON, OFF = ("1", "on", "yes", "true"), ("0", "off", "no", "false")


def closest(word: str, known: Iterable[str], least_likeness: float = 0.6) -> str | None:
    import difflib  # too slow to import for every compile

    def likeness(other: str) -> tuple[float, int]:
        ratio = difflib.SequenceMatcher(None, word[:100], other).ratio()
        return ratio, sum(a == b for a, b in zip(word, other, strict=False))

    best = max(known, key=likeness, default=None)
    return best if best and likeness(best)[0] >= least_likeness else None


def suggestion(word: str, known: Iterable[str]) -> str:
    names = list(known)
    close = closest(word, names)
    return f"did you mean '{close}'?" if close else f"choose from {', '.join(names)}"

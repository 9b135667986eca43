"""The values of options that several commands take, as people write them."""

import math
import re
from argparse import ArgumentTypeError

from wavecc.errors import suggestion
from wavecc.report.changes import TOLERATED, Tolerance


def count(text: str) -> int:
    if not re.fullmatch(r"\s*0*[1-9]\d{0,8}\s*", text, re.ASCII):
        raise ArgumentTypeError(f"'{text}' is not a number, 1 or more")
    return int(text)


def threads(text: str) -> int:
    return math.prod(map(count, re.split("[xX,]", text, maxsplit=2)))


def size(text: str) -> int:
    if not (match := re.fullmatch(r"\s*(\d{1,9})\s*(ki?)?b?\s*", text.lower(), re.ASCII)):
        raise ArgumentTypeError(f"'{text}' is not a size such as 4096 or 32K")
    return int(match[1]) * (1024 if match[2] else 1)


def seconds(text: str) -> float:
    pattern = r"\s*(\d{1,9}(?:\.\d+)?)\s*(?:(s)(?:ec)?|(m)(?:in)?|(h))?\s*"
    if not (match := re.fullmatch(pattern, text.lower(), re.ASCII)):
        raise ArgumentTypeError(f"'{text}' is not a time such as 90s, 10m or 2h")
    return float(match[1]) * (3600 if match[4] else 60 if match[3] else 1)


def tolerances(text: str) -> dict[str, Tolerance]:
    allowed: dict[str, Tolerance] = {}
    for part in re.split("[,;]", text):
        name, _, amount = (word.strip() for word in part.lower().replace("-", "_").partition("="))
        if name not in TOLERATED:
            raise ArgumentTypeError(f"unknown figure '{name}'; {suggestion(name, TOLERATED)}")
        if not (number := re.fullmatch(r"(\d{1,12}(?:\.\d+)?)\s*(%?)", amount, re.ASCII)):
            raise ArgumentTypeError(f"'{part}' is not of the form {name}=4 or {name}=10%")
        allowed |= dict.fromkeys(TOLERATED[name], Tolerance(float(number[1]), bool(number[2])))
    return allowed

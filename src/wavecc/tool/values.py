"""The values of options that several commands take, as people write them."""

import argparse
import math
import re


def count(text: str) -> int:
    if not re.fullmatch(r"\s*0*[1-9]\d{0,8}\s*", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"'{text}' is not a number, 1 or more")
    return int(text)


def threads(text: str) -> int:
    return math.prod(map(count, re.split("[xX,]", text, maxsplit=2)))


def size(text: str) -> int:
    if not (found := re.fullmatch(r"\s*(\d{1,9})\s*(ki?)?b?\s*", text.lower(), re.ASCII)):
        raise argparse.ArgumentTypeError(f"'{text}' is not a size such as 4096 or 32K")
    return int(found[1]) * (1024 if found[2] else 1)


def seconds(text: str) -> float:
    pattern = r"\s*(\d{1,9}(?:\.\d+)?)\s*(?:(s)(?:ec)?|(m)(?:in)?|(h))?\s*"
    if not (found := re.fullmatch(pattern, text.lower(), re.ASCII)):
        raise argparse.ArgumentTypeError(f"'{text}' is not a time such as 90s, 10m or 2h")
    return float(found[1]) * (3600 if found[4] else 60 if found[3] else 1)

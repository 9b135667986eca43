"""The processors are sold under these names, by AMD's and LLVM's documentation."""

import functools
import re
from typing import NamedTuple

from wavecc.errors import closest
from wavecc.targets.processors import BY_NAME, Processor


class Product(NamedTuple):
    name: str
    processor: Processor

    @property
    def has_ecc(self) -> bool:
        """Returns whether it comes with sramecc on."""
        return "sramecc" in self.processor.features and self.name != "Radeon VII"


_NAMES = {
    "gfx803": "Instinct MI6, Instinct MI8, Radeon RX 480, Radeon RX 570, Radeon RX 580",
    "gfx900": "Instinct MI25, Radeon RX Vega 56, Radeon RX Vega 64",
    "gfx906": "Instinct MI50, Instinct MI60, Radeon VII, Radeon PRO VII",
    "gfx908": "Instinct MI100",
    "gfx90a": "Instinct MI200, Instinct MI210, Instinct MI250, Instinct MI250X",
    "gfx942": "Instinct MI300, Instinct MI300A, Instinct MI300X, Instinct MI308X, Instinct MI325X",
    "gfx950": "Instinct MI350X, Instinct MI355X",
    "gfx1010": "Radeon RX 5600 XT, Radeon RX 5700, Radeon RX 5700 XT",
    "gfx1011": "Radeon PRO V520",
    "gfx1012": "Radeon RX 5500, Radeon RX 5500 XT",
    "gfx1030": "Radeon RX 6800, Radeon RX 6800 XT, Radeon RX 6900 XT, Radeon RX 6950 XT, "
    "Radeon PRO W6800, Radeon PRO V620",
    "gfx1031": "Radeon RX 6700, Radeon RX 6700 XT, Radeon RX 6750 XT",
    "gfx1032": "Radeon RX 6600, Radeon RX 6600 XT, Radeon RX 6650 XT, Radeon PRO W6600",
    "gfx1034": "Radeon RX 6400, Radeon RX 6500 XT",
    "gfx1035": "Radeon 680M",
    "gfx1100": "Radeon RX 7900 XTX, Radeon RX 7900 XT, Radeon RX 7900 GRE, Radeon PRO W7800, "
    "Radeon PRO W7900",
    "gfx1101": "Radeon RX 7700 XT, Radeon RX 7800 XT, Radeon PRO W7700, Radeon PRO V710",
    "gfx1102": "Radeon RX 7600, Radeon RX 7600 XT",
    "gfx1103": "Radeon 780M",
    "gfx1150": "Radeon 890M, Strix Point",
    "gfx1151": "Radeon 8050S, Radeon 8060S, Strix Halo",
    "gfx1152": "Radeon 860M",
    "gfx1153": "Radeon 820M",
    "gfx1200": "Radeon RX 9060, Radeon RX 9060 XT",
    "gfx1201": "Radeon RX 9070, Radeon RX 9070 XT, Radeon RX 9070 GRE, Radeon AI PRO R9700",
    "gfx1250": "Instinct MI450, Instinct MI450X, Instinct MI455X",
}
_MODEL = re.compile(r"(\D*\d+)(.*)")  # a key's series and number, and its suffix


@functools.cache
def by_key() -> dict[str, Product]:
    rows = ((name, processor) for processor, names in _NAMES.items() for name in names.split(", "))
    return {key(name): Product(name, BY_NAME[processor]) for name, processor in rows}


def key(text: str) -> str:
    """Returns a name without its case, spacing and brands, as people write any of them."""
    letters = re.sub(r"\((?:tm|r)\)|[^a-z0-9]", "", text.lower())
    return re.sub(r"^(?:amd|radeon|instinct|rx|ai|pro(?!vii))+|graphics$", "", letters)


def find(text: str) -> Product | None:
    return by_key().get(key(text))


def misspelt(text: str) -> Product | None:
    """Returns the product that a mistyped name stands for, unless it may be another chip."""
    typed, known = key(text), by_key()
    model = _MODEL.fullmatch(typed)
    if not model:
        wordy = (name for name in known if not _MODEL.fullmatch(name))
        return known.get(closest(typed, wordy, least_likeness=0.85) or "")
    if "m" in model[2] or "s" in model[2]:
        return None  # a laptop's RX 6800M or RX 7700S is a smaller chip than the desktop's card
    variants = [name for name in known if re.fullmatch(rf"{model[1]}\D*", name)]
    return known.get(closest(typed, variants, least_likeness=0.75) or "")


def of(processor: Processor) -> list[str]:
    return [product.name for product in by_key().values() if product.processor == processor]

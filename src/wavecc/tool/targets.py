"""`wavetool targets`"""

import argparse
import fnmatch
from collections.abc import Mapping

from wavecc.targets import products, target_id
from wavecc.targets.processors import PROCESSORS, Processor
from wavecc.targets.target_id import InvalidTarget
from wavecc.tool import output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "query", nargs="*", metavar="QUERY", help="all or part of an ID, a product or a feature"
    )
    output.add_json_option(parser)


def run(arguments: argparse.Namespace, environ: Mapping[str, str]) -> int:
    try:
        names = target_id.split_names(" ".join(arguments.query))
        wanted = {processor for name in names for processor in _search(name)}
    except InvalidTarget as error:
        output.say(error)
        if arguments.json:
            output.print_json({"targets": []})
        return output.NO
    listed = [processor for processor in PROCESSORS if processor in wanted or not names]
    listed.sort(key=_age)
    if arguments.json:
        output.print_json({"targets": list(map(_as_json, listed))})
    else:
        headings = ("Processor", "Wave", "Features", "Family", "Aliases", "Products or members")
        output.print_table(headings, map(_cells, listed))
    return output.YES


def _search(text: str) -> list[Processor]:
    """Returns what the text names exactly, or else all that it is a part of."""
    try:
        exact = target_id.parse_name(text, "the query").processor
    except InvalidTarget:
        if mentioned := [known for known in PROCESSORS if _mentions(known, text.lower())]:
            return mentioned
        raise
    return [known for known in PROCESSORS if exact.name in (known.name, known.generic)]


def _mentions(processor: Processor, text: str) -> bool:
    sold_as = products.of(processor)
    words = (processor.name, *processor.aliases, *processor.features, *map(str.lower, sold_as))
    if any(fnmatch.fnmatchcase(word, f"*{text}*") for word in words):
        return True
    return bool(products.key(text)) and any(products.key(text) in products.key(n) for n in sold_as)


def _age(processor: Processor) -> tuple[int, str]:
    """A generic target follows its members."""
    name = max(processor.members, default=processor.name)
    return len(name), name + ("~" if processor.is_generic else "")


def _as_json(processor: Processor) -> dict[str, object]:
    return {
        "name": processor.name,
        "aliases": processor.aliases,
        "features": processor.features,
        "wave_size": processor.wave_size,
        "family": processor.generic or None,
        "members": processor.members,
        "products": products.of(processor),
    }


def _cells(processor: Processor) -> tuple[str, ...]:
    return (
        processor.name,
        str(processor.wave_size or ""),
        " ".join(processor.features),
        processor.generic,
        " ".join(processor.aliases),
        ", ".join(products.of(processor) or processor.members),
    )

"""`wavetool cache`"""

import argparse
import os
import time
from collections import Counter
from collections.abc import Mapping

from wavecc import remote
from wavecc.cache import HISTORY, KINDS, Store, history, ledger, places, pruning, read_entry
from wavecc.cache.history import History
from wavecc.errors import WaveccError
from wavecc.tool import output

_ACTIONS = {
    "stats": "sizes, hits and misses (the default)",
    "why": "how the last compile of FILE, or of any file, fared",
    "prune": "remove the least recently used, down to --size",
    "clear": "remove all entries",
}
_VERDICTS = {"passes": ("hit", "missed", "bypassed"), "units": ("hit", "missed")}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = "; ".join(f"{name}: {text}" for name, text in _ACTIONS.items())
    parser.add_argument("action", nargs="?", choices=_ACTIONS, default="stats", help=actions)
    parser.add_argument("file", nargs="?", metavar="FILE", help="a source file, for why")
    parser.add_argument("--size", help="such as 500M (default: WAVECC_CACHE_SIZE)")
    output.add_json_option(parser)


def run(arguments: argparse.Namespace, environ: Mapping[str, str]) -> int:
    cache, action = places.named_by(environ), arguments.action
    if (arguments.file and action != "why") or (arguments.size and action != "prune"):
        raise WaveccError("only 'why' takes a file, and only 'prune' takes --size")
    if action == "why":
        return _why(cache, arguments.file, arguments.json)
    if action != "stats" and cache.is_read_only:
        raise WaveccError(f"cannot {action} the cache, as WAVECC_CACHE is 'read-only'")
    if action == "clear":
        ledger.prune(cache, 0, forgets_counts=True)
    elif action == "prune":
        size = places.parse_size(arguments.size, "--size") if arguments.size else cache.size_limit
        ledger.prune(cache, size)
    _statistics(cache, arguments.json)
    return output.YES


def _statistics(cache: Store, as_json: bool) -> None:
    sizes, entries, counts = Counter[str](), Counter[str](), ledger.counts(cache)
    for item in pruning.items(cache):
        sizes[item.kind] += item.size
        entries[item.kind] += 1
    fared = {name: {x: counts[f"{name} {x}"] for x in each} for name, each in _VERDICTS.items()}
    transfers = {name: counts[f"remote {name}"] for name in remote.COUNTS}
    if as_json:
        kinds = {kind: {"entries": entries[kind], "bytes": sizes[kind]} for kind in KINDS}
        totals = {"folder": cache.root, "bytes": sizes.total(), "limit": cache.size_limit}
        output.print_json({**totals, "kinds": kinds, **fared, "remote": transfers})
        return
    print(f"{cache.root}: {output.size(sizes.total())} of {output.size(cache.size_limit)}")
    rows = [(kind, str(entries[kind]), output.size(sizes[kind])) for kind in KINDS]
    output.print_table(("Kind", "Entries", "Size"), rows, numbers=("Entries", "Size"))
    for name, tally in fared.items():
        print(f"{name.capitalize()}: {', '.join(f'{n} {verdict}' for verdict, n in tally.items())}")
    output.print_transfers(transfers)


def _why(cache: Store, source: str | None, as_json: bool) -> int:
    last = history.load(cache, source) if source else _latest(cache)
    if not last or not last.verdicts:
        subject = os.path.abspath(source) if source else "any file"
        raise WaveccError(
            f"the cache in {cache.root} knows of no compile of {subject}",
            "a command that goes to plain clang as a whole is not cached; -v says so",
        )
    if as_json:
        output.print_json({"source": last.source, "passes": last.verdicts})
    else:
        print(f"{last.source}, at {time.strftime('%F %T', time.localtime(last.compiled_at))}")
        output.print_table(("Pass", "Cache"), last.verdicts.items())
    return output.YES


def _latest(cache: Store) -> History | None:
    """A device link has a history too, but is no compile of a file."""
    items = (item for item in sorted(pruning.items(cache), reverse=True) if item.kind == HISTORY)
    histories = (History("", read_entry(item.files[0])) for item in items)
    return next((last for last in histories if "host" in last.verdicts), None)

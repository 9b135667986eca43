"""Running a program whose output depends only on its flags and on the files that we made for it."""

from collections.abc import Mapping, Sequence

from wavecc.build.journal import Journal
from wavecc.cache import identity
from wavecc.cache.store import OTHERS, Entry, Store, digest_of
from wavecc.system import files
from wavecc.system.process import Exit


async def run(
    step: str,
    argv: Sequence[str],
    inputs: Sequence[str],
    output: str,
    variables: Mapping[str, str],
    store: Store | None,
    journal: Journal,
) -> Exit:
    """The words of `argv` that name these files end in their paths."""
    if not store:
        return await journal.run(step, argv, variables)
    stand_ins = {path: digest_of(files.read(path)) for path in inputs} | {output: "the output"}
    words = [
        next((word.removesuffix(x) + y for x, y in stand_ins.items() if word.endswith(x)), word)
        for word in argv
    ]
    key = store.key(words[1:], variables, identity.of_files(argv[:1], store.memos))
    if found := store.get(OTHERS, key):
        files.write(output, found.blobs[0])
        return Exit(0, "", 0, b"")
    done = await journal.run(step, argv, variables)
    if done.ok and not done.stderr:
        store.put(OTHERS, key, Entry(None, [files.read(output)]))
    return done

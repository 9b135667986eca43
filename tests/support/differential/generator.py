"""From a seed to a program, and to what two edits make of it."""

import random
from typing import NamedTuple

from differential import entry_points, features
from differential.choices import Choices
from differential.part import Part

EDITS = 2
_SOURCE = "src/a.hip"
_SIBLINGS = (("gfx1030", "gfx1031"), ("gfx1100", "gfx1101"), ("gfx1200", "gfx1201"))
_STRANGERS = (("gfx90a", "gfx942"), ("gfx942:xnack-", "gfx1100"))
_LONERS = (("gfx90a",), ("gfx90a:xnack+",), ("gfx942",), ("gfx1030",), ("gfx1100",), ("gfx1201",))
# A program gets one of each row.
_FLAGS = {
    "optimisation": [[]] * 8 + [["-O2"], ["-O2"], ["-O1"], ["-Os"]],
    "warnings": [[]] * 4 + [["-Wall"], ["-Wall", "-Wextra"], ["-Werror"], ["-w"]],
    "language": [[]] * 6 + [["-std=c++20"], ["-fPIC"], ["-ffast-math"], ["-fvisibility=hidden"]],
}
# These rule out precompiled headers and units.
_DEBUG_FLAGS = [[]] * 6 + [["-O0"], ["-g"]]


class Recipe(NamedTuple):
    """With fewer `features`, the others stay as they were, which helps to find a fault."""

    seed: int
    features: tuple  # the first is the subject: it decides the layout, and is edited most
    has_real_headers: bool = False

    @property
    def topic(self):
        return features.TOPICS[self.features[0]]

    def __str__(self):
        return f"seed {self.seed} ({', '.join(feature.__name__ for feature in self.features)})"


class Program(NamedTuple):
    edit: str  # what made it of the one before
    files: dict
    arguments: tuple[str, ...]
    variables: dict[str, str]
    depfile_flags: tuple[str, ...]
    read_by_device_only: frozenset[str]
    simulated_target: str | None
    output: str


def recipe(seed, has_real_headers=False):
    """Seeds in a row take each feature in turn as their subject."""
    subject, rng = features.ALL[seed % len(features.ALL)], random.Random(seed)
    others = rng.sample(features.ALL, rng.randint(1, 3))
    if features.TOPICS[subject] == "units":
        others += rng.sample(features.BY_TOPIC["units"], 2)
    return Recipe(seed, tuple(dict.fromkeys((subject, *others))), has_real_headers)


def revisions(recipe, root):
    """`root` is the folder in which they will be built."""
    rng, edits, edit = random.Random(f"{recipe.seed} edits"), {}, "none yet"
    for number in range(EDITS + 1):
        choices = Choices(recipe.seed, edits, {})
        yield _program(recipe, choices, root, edit)
        name = rng.choice(_worth_editing(recipe, [*choices.alternatives], number, rng))
        edits[name] = rng.choice(choices.alternatives[name])
        edit = f"{name} becomes {edits[name]!r}"


def _worth_editing(recipe, names, number, rng):
    of_subject = [name for name in names if name.startswith(f"{recipe.features[0].__name__}: ")]
    if recipe.topic.startswith("precompiled"):
        # A library is precompiled from the first edit on, and its first state is the telling one.
        return ["comment"] if number == 0 else of_subject
    return of_subject if number == 0 or rng.random() < 0.3 else names


def _program(recipe, choices, root, edit):
    targets = _targets(recipe, choices)
    parts, in_library, in_own_header = [], [], []
    for feature in recipe.features:
        part, its_choices = Part(targets, recipe.has_real_headers), choices.about(feature.__name__)
        feature(part, its_choices)
        parts.append(part)
        is_wanted = feature is recipe.features[0] and recipe.topic.startswith("precompiled")
        if is_wanted or its_choices.fixed("is in the library", (False, True)):
            in_library += part.header
        else:
            in_own_header += part.header
    library = choices.fixed("library", ("thrust/mine.h", "rocprim/mine.hpp", "hipcub/mine.hpp"))
    is_large = recipe.topic == "units" or choices.fixed("size", range(16)) == 0
    code = entry_points.write(parts, is_large, choices.about("kernels"))
    source = [*_includes(recipe, parts, library, choices), '#include "own.h"']
    source += [line for part in parts for line in part.source]
    source += [code.text, f"// Revision {choices.number('comment')}."]
    files = _library_files(library, in_library, choices)
    # Only a library of some size is precompiled, and only a huge one instantiates templates ahead.
    megabytes = choices.fixed("megabytes", (0, 0, 6)) or int(recipe.has_real_headers)
    files[f"third/{library}"] += "//" + "x" * (megabytes << 20) + "\n"
    files["src/own.h"] = _text("#pragma once", f"#include <{library}>", *in_own_header)
    files[_SOURCE] = _text(*source)
    # Under -MD, the real headers that only a device's pass reads would be too many to name.
    depfiles = [(), ("-MMD",), ("-MMD", "-MP"), ("-MMD",) if recipe.has_real_headers else ("-MD",)]
    return Program(
        edit,
        files | {path: entry for part in parts for path, entry in part.files.items()},
        _arguments(recipe, parts, root, choices),
        {name: value for part in parts for name, value in part.variables.items()},
        choices.fixed("depfile", depfiles),
        frozenset(path for part in parts for path in part.read_by_device_only),
        targets[-1] if all(part.can_be_simulated for part in parts) else None,
        code.output,
    )


def _targets(recipe, choices):
    """Each further target costs a third more, so most programs have one."""
    if recipe.topic == "shared front ends":
        return choices.fixed("targets", _SIBLINGS)
    if recipe.has_real_headers or choices.fixed("targets vary", range(6)):
        return choices.fixed("targets", _LONERS)
    first, second = choices.fixed("targets", (*_SIBLINGS, *_STRANGERS))
    return choices.editable("targets", ((first,), (second,), (first, second)))


def _includes(recipe, parts, library, choices):
    """Only the includes with which a source starts are precompiled."""
    before = [name for part in parts for name in part.before_runtime]
    after = [name for part in parts for name in part.after_runtime]
    names = [*before, "hip/hip_runtime.h", *after]
    orders = [[*names, library], [*names, library], [*before, library, *after]]
    if recipe.topic == "shared front ends":  # a library in the lead rules them out
        orders = [names]
    elif not recipe.topic.startswith("precompiled"):
        orders += [names, names]
    elif not parts[0].header:  # the subject is about the runtime's header
        orders = [names, names, names, [*names, library]]
    return [f"#include <{name}>" for name in choices.fixed("includes", orders)]


def _library_files(library, lines, choices):
    files = {}
    if choices.fixed("library has details", (False, True)):
        folder = library.partition("/")[0]
        files[f"third/{folder}/detail/body.h"] = _text("#pragma once", *lines)
        lines = ['#include "detail/body.h"']
    lines = ["#include <hip/hip_runtime.h>", *lines]
    guards = (("#pragma once", *lines), ("#ifndef MINE_H", "#define MINE_H", *lines, "#endif"))
    return files | {f"third/{library}": _text(*choices.fixed("guard", guards))}


def _arguments(recipe, parts, root, choices):
    searches = ("-Ithird", "-Ithird", "-I./third/", f"-I{root}/third", f"-isystem{root}/third")
    arguments = [f"--offload-arch={','.join(parts[0].targets)}"]
    arguments += [choices.fixed("search", searches), "-Iinclude"]
    for name, options in _FLAGS.items():
        arguments += choices.editable(name, options)
    if recipe.topic in ("cache", "shared front ends"):
        arguments += choices.fixed("debugging", _DEBUG_FLAGS)
    arguments += [flag for part in parts for flag in part.flags]
    return (*arguments, choices.fixed("source", (_SOURCE, _SOURCE, f"{root}/{_SOURCE}")))


def _text(*lines):
    return "".join(f"{line}\n" for line in lines)

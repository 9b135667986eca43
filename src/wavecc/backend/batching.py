"""Which kernels of a large module are compiled together, so that an edit costs little.

Kernels are halved by the bits of their names' hashes until each part is light. So a kernel's
batch does not depend on its place in the file, and an edit moves no border but those of its own.
The instances of a template are parted last, as they share most code and are edited together.
"""

import functools
import hashlib
import itertools
import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from wavecc.binary import kernel_names
from wavecc.llvm import edits
from wavecc.llvm.ir import Module
from wavecc.llvm.listing import Listing
from wavecc.llvm.types import Space
from wavecc.llvm.values import Function, Global, Variable
from wavecc.passes import graphs, splitting
from wavecc.passes.references import References

# Weights are lines of unoptimised IR. A thousand take about 0.13 s.
LEAST_TO_SPLIT = 6_000
_LIGHT_KERNEL, _BATCH_OF_LIGHT, _BATCH_OF_HEAVY = 1_000, 4_000, 16_000
# Heavy kernels stay together up to twice that weight, if both halves would repeat so much of it.
_MOST_REPEATED = 0.05
# With all that it calls inlined. A lighter function that stays a call is copied into each unit.
_HEAVY_CALLEE, _HEAVY_IF_INLINABLE = 1_500, 6_000
# Most kernels that name these lose the call to the optimiser.
_LIBRARIES = ("__assert", "__ockl_", "__ocml")
# Units may repeat so many bytes of variables for each line, which takes far longer to compile.
_COPIED_BYTES = 64
# What data weighs when a module is cut, and the weight from which that can matter.
_LINES_PER_VARIABLE, _BYTES_PER_LINE, _MUCH_DATA = 2, 400, 1_500

Cluster = list[Function]


class Scale(NamedTuple):
    weight: int = 1  # of a line
    fineness: int = 1  # batches are so many times smaller


# Its code is inlined already, so small units repeat little work. And every edit needs a link.
OF_LINK = Scale(weight=3, fineness=3)


class Batcher:
    def __init__(
        self,
        module: Module,
        references: References,
        listing: Listing,
        primary: Collection[Function],
        primary_roots: Collection[Global],
        scale: Scale,
    ) -> None:
        """The kernels of `primary` must stay together, in the unit that has the `primary_roots`."""
        self._module = module
        self._references = references
        self._lines = listing.lines * scale.weight
        lines_of = listing.lines_of
        self._lines_of = functools.cache(
            lambda node: lines_of(node.name) * scale.weight if isinstance(node, Function) else 0
        )
        # A kernel that only reports an error would be heavy by printf alone. It would then come
        # among heavy ones, whose units would each have to compile a copy of that.
        self._own_lines_of = functools.cache(
            lambda node: 0 if node.name.startswith(_LIBRARIES) else self._lines_of(node)
        )
        self._fineness = scale.fineness
        self.primary = [*primary, *self._tied_to_primary(primary_roots)]

    def may_repeat_variables(self, batches: Sequence[Cluster]) -> bool:
        """Returns whether the copies of variables in these batches cost little."""
        reached = (graphs.closure(batch, self._references.uses) for batch in batches)
        counts = Counter(used for unit in reached for used in unit if isinstance(used, Variable))
        copied = sum((count - 1) * self._bytes_of(copy) for copy, count in counts.items())
        return copied <= _COPIED_BYTES * self._lines

    def _bytes_of(self, variable: Variable) -> int:
        """Returns the room that it takes in an object."""
        if variable.is_defined and variable.type.address_space == Space.CONSTANT:
            return self._module.size_of(variable.value_type)  # even its zeros are written
        return _stated_bytes(self._module, variable)

    def _tied_to_primary(self, roots: Collection[Global]) -> list[Function]:
        """Returns the kernels that share a writable local variable with the primary unit."""
        reached = graphs.closure(roots, self._references.uses)
        writable = reached & set(filter(splitting.is_writable_local, self._module.variables()))
        users = graphs.closure(writable, self._references.users)
        return [kernel for kernel in self._module.kernels() if kernel in users]

    def batches(self, kernels: Sequence[Function]) -> list[Cluster]:
        reached = graphs.closure(kernels, self._references.uses)
        if sum(map(self._lines_of, reached)) < LEAST_TO_SPLIT:
            return [list(kernels)]
        light: dict[int, Cluster] = {}
        heavy: dict[int, Cluster] = {}
        for cluster in self._clusters(kernels):
            side = light if self._weight(cluster) < _LIGHT_KERNEL else heavy
            side[min(map(_hash, cluster))] = cluster
        small, large = _BATCH_OF_LIGHT // self._fineness, _BATCH_OF_HEAVY // self._fineness
        return [
            *self._halve(light, sorted(light), small, small),
            *self._halve(heavy, sorted(heavy), large, 2 * large),
        ]

    def _weight(self, roots: Collection[Global]) -> int:
        return sum(map(self._own_lines_of, graphs.closure(roots, self._references.uses)))

    def _halve(
        self, clusters: Mapping[int, Cluster], hashes: list[int], usual: int, most: int
    ) -> Iterator[Cluster]:
        """Yields batches, parted at the highest bit in which the sorted hashes differ.

        One weighs at most `usual`, or up to `most` if its halves would repeat much.
        """
        kernels = [kernel for number in hashes for kernel in clusters[number]]
        if len(hashes) > 1 and (weight := self._weight(kernels)) > usual:
            bit = 1 << (hashes[0] ^ hashes[-1]).bit_length() - 1
            halves = [[h for h in hashes if h & bit == side] for side in (0, bit)]
            parts = ([kernel for h in half for kernel in clusters[h]] for half in halves)
            if weight > most or sum(map(self._weight, parts)) <= (1 + _MOST_REPEATED) * weight:
                for half in halves:
                    yield from self._halve(clusters, half, usual, most)
                return
        if kernels:
            yield kernels

    def _clusters(self, kernels: Sequence[Function]) -> Iterator[Cluster]:
        """Yields kernels whose code would change or be copied at great cost, were they parted."""
        uses, users = self._references.uses, self._references.users
        reached = graphs.closure(kernels, uses)
        inlined = self._inlined_weights(kernels, reached)
        binding = (symbol for symbol in reached if _binds(symbol, inlined[symbol]))
        bound = graphs.closure(binding, users) & reached
        primary = [kernel for kernel in self.primary if kernel in reached]
        neighbours = {node: [*(uses[node] | users[node]) & bound] for node in bound}
        for node in (*kernels, *primary):
            neighbours.setdefault(node, [])
        for node in primary[1:]:
            neighbours[node].append(primary[0])
            neighbours[primary[0]].append(node)
        wanted: set[Global] = set(kernels)
        for cluster in graphs.components(kernels, neighbours, neighbours):
            yield [Function(node) for node in cluster if node in wanted]

    def _inlined_weights(
        self, kernels: Sequence[Function], reached: set[Global]
    ) -> dict[Global, int]:
        weights = dict.fromkeys(reached, 0)
        callees = {node: [*self._references.uses[node]] for node in reached}
        for cycle in graphs.components(kernels, reached, callees):
            weight = sum(weights[node] + self._lines_of(node) for node in cycle)
            for node in cycle:
                weights[node] = weight
                if isinstance(node, Function) and not node.has_flag("noinline"):
                    for caller in (call.function for call in node.call_sites()):
                        if caller in reached and caller not in cycle:
                            weights[caller] += weight
        return weights


def is_mostly_data(module: Module) -> bool:
    """Returns whether printing and cutting the module would cost more than a split could save."""
    variables = list(module.variables())
    weight = _LINES_PER_VARIABLE * len(variables)
    if weight < _MUCH_DATA:
        weight += sum(_stated_bytes(module, variable) for variable in variables) // _BYTES_PER_LINE
    if weight < _MUCH_DATA:
        return False
    instructions = (step for function in module.definitions() for step in function.instructions())
    return next(itertools.islice(instructions, 2 * weight, None), None) is None


def _stated_bytes(module: Module, variable: Variable) -> int:
    contents = variable.initialiser
    return module.size_of(variable.value_type) if contents and not edits.is_zero(contents) else 0


def _binds(symbol: Global, inlined_weight: int) -> bool:
    if isinstance(symbol, Variable):  # the optimiser must see all that read and write it
        return splitting.is_writable_local(symbol)
    if not isinstance(symbol, Function) or symbol.is_kernel or symbol.has_flag("alwaysinline"):
        return False
    most = _HEAVY_CALLEE if symbol.has_flag("noinline") else _HEAVY_IF_INLINABLE
    return inlined_weight > most and not symbol.name.startswith(_LIBRARIES)


def _hash(kernel: Function) -> int:
    template, has_arguments, _ = kernel_names.abbreviated(kernel.name).partition("<")
    digests = (hashlib.sha256(os.fsencode(text)).digest()[:16] for text in (template, kernel.name))
    return int.from_bytes(bytes([bool(has_arguments)]) + b"".join(digests))

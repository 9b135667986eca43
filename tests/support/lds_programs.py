"""Seeded HIP programs whose kernels reach LDS in every way that there is."""

import random

CELLS = {"unsigned char": 1, "unsigned short": 2, "unsigned": 4, "unsigned long": 8}
# Two signatures, so that a pointer's type rules functions out.
SIGNATURES = ("unsigned x, int depth", "unsigned x, long depth")
DYNAMIC_BYTES = 64  # as programs/bare.h launches


class Program:
    """All of its variables together fit in `limit` bytes, so every strategy can lower it."""

    def __init__(self, seed, limit):
        self._rng = rng = random.Random(seed)
        self._seed = seed
        self._variables = {}  # their lengths
        self._lines = []
        for number in range(rng.randrange(2, 9)):
            self._declare(f"v{number}", rng.choice([1, 2, 3, 5, 16, 20, 100, 999]))
        if rng.random() < 0.6:  # it pushes others above half of the limit
            self._declare("large", rng.randrange(limit // 2, limit * 3 // 4), alignment=64)
        for number in range(rng.choice([0, 0, 1, 2])):
            self._declare(f"dynamic{number}", 0)
        self._signatures = [rng.randrange(2) for _ in range(rng.randrange(2, 8))]
        self._taken = [[], []]  # by signature
        for number in rng.sample(range(len(self._signatures)), rng.choice([0, 1, 2, 2])):
            self._taken[self._signatures[number]].append(f"f{number}")
        self._has_virtuals = rng.random() < 0.3

    def source(self):
        rng, seed, lines = self._rng, self._seed, self._lines
        heads = [
            f"__device__ {'__noinline__' * (rng.random() < 0.75)} unsigned f{n}({SIGNATURES[each]})"
            for n, each in enumerate(self._signatures)
        ]
        lines += [f'{head} asm("p{seed}_f{n}");' for n, head in enumerate(heads)]
        alias = f"__device__ unsigned other({SIGNATURES[self._signatures[0]]})"
        lines.append(f"{alias};")
        for n, names in enumerate(self._taken):
            table = f"__device__ unsigned (*hooks{n}[])({SIGNATURES[n]}) = {{{', '.join(names)}}};"
            lines += [table] * bool(names)
        if self._has_virtuals:
            lines += self._classes()
        lines += [f"{head} {{ {self._body()} }}" for head in heads]
        lines.append(f'{alias} __attribute__((alias("p{seed}_f0")));')
        kernels = [f"k{n}" for n in range(rng.randrange(2, 7))]
        for each in kernels:
            work = f"[](unsigned x) {{ int depth = 3; {self._body()} }}"
            lines.append(f"__global__ void {each}(unsigned *result) {{ inTurns(result, {work}); }}")
        runs = "".join(f'run("p{seed}::{each}", {each}), ' for each in kernels)
        lines.append(f"struct Runs {{ Runs() {{ {runs}void(); }} }};")
        ending = f"}}\nvoid run{seed}() {{ p{seed}::Runs(); }}\n"
        return "\n".join(['#include "bare.h"', f"namespace p{seed} {{", *lines, ending])

    def _declare(self, name, size, alignment=None):
        cell, width = self._rng.choice(list(CELLS.items()))
        alignment = max(width, alignment or self._rng.choice([1, 1, 1, 4, 16, 32, 128]))
        self._variables[name] = max((size or DYNAMIC_BYTES) // width, 1)
        length = self._variables[name] if size else ""
        start = f"{'' if size else 'extern'} __shared__ __attribute__((aligned({alignment})))"
        self._lines.append(f"{start} {cell} {name}[{length}];")

    def _classes(self):
        yield "struct Base { __device__ virtual unsigned step(unsigned x) { return x; } };"
        yield "struct Derived : Base { __device__ unsigned step(unsigned x) override {"
        yield f"{self._access()} return x; }} }};"
        yield "__device__ __noinline__ unsigned step(Base &it, unsigned x) { return it.step(x); }"

    def _body(self):
        rng = self._rng
        steps = [self._access() for _ in range(rng.choice([0, 1, 1, 2]))]
        steps += [f"if (depth) x = {self._call()};" for _ in range(rng.choice([0, 1, 1, 2]))]
        rng.shuffle(steps)
        return f"{' '.join(steps)} return x + 1;"

    def _access(self):
        name, length = self._rng.choice(list(self._variables.items()))
        if self._rng.random() < 0.3:  # a constant expression, cast to a generic pointer
            return f"x = touchApart(&{name}[{self._rng.choice([0, length - 1])}], x);"
        return f"x = touch({name}, {length}, x);"

    def _call(self):
        rng = self._rng
        callees = [f"f{rng.randrange(len(self._signatures))}"] * 4 + ["other"]
        callees += [f"hooks{n}[x % {len(each)}]" for n, each in enumerate(self._taken) if each]
        if self._has_virtuals and rng.random() < 0.3:
            return "({ Base plain; Derived derived; step(x % 3 ? derived : plain, x); })"
        return f"{rng.choice(callees)}(x, depth - 1)"

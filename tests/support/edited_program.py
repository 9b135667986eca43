"""A program that a test edits at random, and whose output it can work out for itself."""

_MASK = 0xFFFFFFFF
_STEPS = {
    "x * {n}u + SEED": lambda x, n, seed: x * n + seed,
    "x ^ (x >> 3) ^ {n}u": lambda x, n, seed: x ^ (x >> 3) ^ n,
    "apart(x, {n}u)": lambda x, n, seed: x * 5 + n,
    "Mixer<{n}u>::of(x)": lambda x, n, seed: (x + n) * 3,
    "throughLds(x) + {n}u": lambda x, n, seed: x + 2 + n,
    "x + table[x % 4] + {n}u": lambda x, n, seed: x + (2, 3, 5, 7)[x % 4] + n,
}
_HELPERS = """static __device__ const unsigned table[] = {2, 3, 5, 7};
static __device__ __noinline__ unsigned apart(unsigned x, unsigned n) { return x * 5 + n; }
template <unsigned N> struct Mixer {
  static __device__ unsigned of(unsigned x) { return (x + N) * 3; }
};
static __device__ unsigned throughLds(unsigned x) {
  __shared__ volatile unsigned cells[2];
  cells[x % 2] = x + 2;
  return cells[x % 2];
}
"""
_MAIN = """extern "C" int printf(const char *, ...);
static void show(void (*kernel)(unsigned *)) {
  unsigned *x;
  (void)hipMallocManaged(&x, sizeof *x, 1);
  *x = %d;
  kernel<<<1, 1>>>(x);
  (void)hipDeviceSynchronize();
  printf("%%u\\n", *x);
}
int main() { %s }
"""


class EditedProgram:
    """`a.hip` and its header. With 20 kernels or more, it is large enough to be split."""

    def __init__(self, work, rng, kernels, steps=12):
        self._work, self._rng, self._steps = work, rng, steps
        self._seed, self._start = rng.randrange(99), 1
        self._kernels = {f"k{n}": self._body() for n in range(kernels)}
        self._save()

    def edit(self):
        """Returns what it changed."""
        name = self._rng.choice([*self._kernels])
        kind = self._rng.choice(["kernel", "kernel", "header", "host", "name", "nothing"])
        if kind == "kernel":
            self._kernels[name] = self._body()
        elif kind == "header":
            self._seed = self._rng.randrange(99)
        elif kind == "host":
            self._start += 1
        elif kind == "name":
            self._kernels[name + "x"] = self._kernels.pop(name)
        self._save()
        return kind

    def output(self):
        lines = []
        for body in self._kernels.values():
            x = self._start
            for step, n in body:
                x = _STEPS[step](x, n, self._seed) & _MASK
            lines.append(f"{x}\n")
        return "".join(lines)

    def _body(self):
        steps = self._rng.choices([*_STEPS], k=self._steps)
        return [(each, self._rng.randrange(1 << 16)) for each in steps]

    def _save(self):
        kernels = "".join(
            f"__global__ void {name}(unsigned *p) {{\n  unsigned x = *p;\n"
            + "".join(f"  x = {step.format(n=n)};\n" for step, n in body)
            + "  *p = x;\n}\n"
            for name, body in self._kernels.items()
        )
        main = _MAIN % (self._start, " ".join(f"show({each});" for each in self._kernels))
        includes = '#include <hip/hip_runtime.h>\n#include "seed é.h"\n'
        self._work.write("a.hip", includes + _HELPERS + kernels + main)
        self._work.write("seed é.h", f"#define SEED {self._seed}u\n")

"""The kernels and the `main` that work out a program's probes, and what they must print."""

from typing import NamedTuple

from differential.part import Probe

# Together these are just enough unoptimised IR for a split, and LLVM soon folds them.
_KERNELS_IF_LARGE, _STIRS = 12, 144


class Code(NamedTuple):
    text: str
    output: str


def write(parts, is_large, choices):
    probes = [probe for part in parts for probe in part.device_probes]
    setup = [statement for part in parts for statement in part.device_setup]
    lines = ["__global__ void setUp(unsigned zero) {", "  (void)zero;", *setup, "}"]
    main = ["int main(int count, char **) {", "  unsigned *out, zero = count - 1;"]
    main.append("  (void)hipMallocManaged((void **)&out, 1024, 1);")
    main += [statement for part in parts for statement in part.host_setup]
    main.append("  setUp<<<1, 1>>>(zero);")
    output = []
    style = choices.fixed("style", ("", "static ", 'extern "C" ', "template <int = 0> "))
    if is_large:
        lines.append("#define STIR(x)" + " x = x * 5 + 1;" * _STIRS)
    for name, share in _shares(probes, is_large, choices).items():
        lines.append(f"{style}__global__ void {name}(unsigned *out, unsigned zero) {{")
        lines += [f"  out[{n}] = {probe.expression};" for n, probe in enumerate(share)]
        lines += [f"  out[{len(share)}] = zero;", "}"]
        main += [f"  {name}<<<1, 1>>>(out, zero);", "  (void)hipDeviceSynchronize();"]
        results = [Probe(f"out[{n}]", probe.value) for n, probe in enumerate(share)]
        _print(name, results, main, output)
    _print("host", [probe for part in parts for probe in part.host_probes], main, output)
    return Code("\n".join([*lines, *main, "}", ""]), "".join(output))


def _shares(probes, is_large, choices):
    """The probes of each kernel, by its name. Some kernels must have none of a given one."""
    if not is_large:
        return {"probe": probes}
    names = [f"probe{n}" for n in range(1, _KERNELS_IF_LARGE)]
    names.append(f"renamed{choices.number('name')}")
    starts = [choices.number("start"), *range(1, _KERNELS_IF_LARGE)]
    return {
        name: [_ballast(start), *probes[n % 3 :: 3]]
        for n, (name, start) in enumerate(zip(names, starts, strict=True))
    }


def _ballast(start):
    value = start
    for _ in range(_STIRS):
        value = (value * 5 + 1) % 2**32
    return Probe(f"({{ unsigned x = zero + {start}; STIR(x) x; }})", value)


def _print(place, probes, main, output):
    for number, (expression, value) in enumerate(probes):
        if value is None:
            main.append(f"  ((volatile unsigned *)out)[255] = {expression};")
        else:
            main.append(f'  printf("{place} {number}: %u\\n", unsigned({expression}));')
            output.append(f"{place} {number}: {value}\n")

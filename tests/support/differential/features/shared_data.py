"""Features that several kernels use, and that must stay one thing if the kernels are parted."""


def _keeps_its_address(part, name, address):
    """The first kernel notes the address, and the others compare it with what they see."""
    part.source.append(f"__device__ const void *{name};")
    part.device_setup.append(f"{name} = {address};")
    part.on_device(f"{name} == {address}", 1)


def constant_table(part, choices):
    value = choices.number("value")
    kinds = ("__device__ const", "static __device__ const", "__constant__", "constexpr")
    kind = choices.fixed("kind", (*kinds, "inline constexpr", "static __constant__"))
    part.header.append(f"{kind} unsigned table[] = {{2, {value}, 5, 7, 11}};")
    part.on_device("table[zero + 1]", value)
    part.on_device("table[1]", value)
    _keeps_its_address(part, "tableAt", "&table[zero]")


def table_in_function(part, choices):
    value = choices.number("value")
    kind = choices.fixed("kind", ("inline", "static", "template <class = void>"))
    storage = choices.fixed("storage", ("static const", "static constexpr", "static"))
    body = f"{{ {storage} unsigned cells[] = {{3, {value}, 9}}; return cells; }}"
    part.header.append(f"{kind} __device__ const unsigned *row() {body}")
    part.on_device("row()[zero + 1]", value)
    _keeps_its_address(part, "rowAt", "row()")
    part.header.append(f"#define LOCAL(at) ({{ unsigned copy[] = {{8, {value}, 1}}; copy[at]; }})")
    part.on_device("LOCAL(zero + 1)", value)


def strings(part, choices):
    letter = choices.editable("letter", "abc")
    text = choices.fixed("text", (f'"{letter} plain"', rf'"{letter}\0\1 binary"', f'L"{letter}"'))
    kind = "wchar_t" if text.startswith("L") else "char"
    part.header.append(f"__device__ const {kind} *const keys[] = {{{text}, nullptr, &{text}[1]}};")
    part.header.append(f"inline __device__ const {kind} *key() {{ return {text}; }}")
    part.on_device("keys[zero] == keys[0]", 1)
    part.on_device("key()[zero]", ord(letter))
    _keeps_its_address(part, "keyAt", "key()")


def managed_variable(part, choices):
    value = choices.number("value")
    part.header.append(f"{choices.fixed('kind', ('', 'static'))} __managed__ unsigned total = 5;")
    part.host_setup.append(f"total += {value};")
    part.device_setup.append("total += 1;")
    part.on_both("total", value + 6)


def mutable_variable(part, choices):
    value = choices.number("value")
    kind = choices.fixed("kind", ("static", "static", "inline", ""))
    part.header.append(f"{kind} __device__ unsigned state = 3;")
    is_written = choices.editable("is written", (False, True))
    if is_written:
        part.device_setup.append(f"state = {value};")
    part.on_device("state", value if is_written else 3)
    if choices.fixed("has a pointer", (False, True)):
        part.header.append("__device__ unsigned *const statePointers[] = {&state, nullptr};")
        part.on_device("statePointers[zero] == &state", 1)


def shared_callee(part, choices):
    """The optimiser fits a function to the arguments of all its callers."""
    inlining = choices.fixed("inlining", ("__attribute__((noinline))", "inline"))
    body = "{ unsigned sum = 0; for (unsigned i = 0; i < n; ++i) sum += x ^ i; return sum; }"
    part.header.append(
        f"static {inlining} __device__ unsigned sumOf(unsigned x, unsigned n) {body}"
    )
    count = choices.editable("first caller's count", ("4", "5", "zero + 4"))
    part.source.append("__device__ unsigned firstSum;")
    part.device_setup.append(f"firstSum = sumOf(zero, {count});")
    part.on_device("firstSum + sumOf(zero, 4)", 16 if count == "5" else 12)


def function_pointers(part, choices):
    value = choices.number("value")
    part.header.append(
        "template <unsigned N> __device__ unsigned plus(unsigned x) { return x + N; }"
    )
    part.header.append(
        f"__device__ unsigned (*const steps[])(unsigned) = {{plus<{value}>, plus<1>}};"
    )
    part.on_device("steps[zero](2)", value + 2)
    _keeps_its_address(part, "stepAt", "(const void *)plus<1>")


def shared_memory(part, choices):
    size = choices.editable("size", (2, 4, 64))
    inlining = choices.fixed("inlining", ("__attribute__((noinline))", ""))
    cells = f"__shared__ volatile unsigned cells[{size}];"
    body = f"{{ {cells} cells[x % {size}] = x + 2; return cells[x % {size}]; }}"
    part.header.append(f"inline {inlining} __device__ unsigned throughLds(unsigned x) {body}")
    part.on_device("throughLds(zero + 5)", 7)


FEATURES = (
    constant_table,
    table_in_function,
    strings,
    managed_variable,
    mutable_variable,
    shared_callee,
    function_pointers,
    shared_memory,
)

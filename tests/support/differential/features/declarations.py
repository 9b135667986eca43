"""Features whose declarations in a header get their meaning from what the source does later."""

_BOTH = "__host__ __device__"


def deferred_error(part, choices):
    """A function for both sides calls one for a single side. That is wrong only once it is used."""
    side, other = choices.fixed("sides", (("host", "device"), ("device", "host")))
    part.header.append(f"inline __{side}__ unsigned oneSided(unsigned x) {{ return x + 1; }}")
    body = "{ return oneSided(x); }"
    forms = (
        f"inline {_BOTH} unsigned relay(unsigned x) {body}",
        f"template <class T> {_BOTH} T relay(T x) {body}\n"
        f"inline {_BOTH} unsigned instantiate() {{ return relay(0u); }}",
        f"struct Relay {{ {_BOTH} unsigned operator()(unsigned x) {body} }};\n"
        f"inline {_BOTH} unsigned relay(unsigned x) {{ return Relay()(x); }}",
    )
    part.header.append(choices.fixed("form", forms))
    caller = choices.editable("caller", (side, other), usual=side)
    if caller == "host":
        part.on_host("relay(zero + 4)", 5)
    else:
        part.on_device("relay(zero + 4)", 5)


def deferred_construct(part, choices):
    constructs = (
        'if (x > 99) throw "too large";',
        "try { x += 0; } catch (...) {}",
        'asm("" : "+a"(x));',
    )
    construct = choices.fixed("construct", constructs)
    part.header.append(f"inline {_BOTH} unsigned risky(unsigned x) {{ {construct} return x; }}")
    part.on_host("risky(zero + 3)", 3)
    if choices.editable("kernel calls it", (False, True), usual=False):
        part.on_device("risky(zero + 3)", 3)


def deferred_error_of_runtime(part, choices):
    call = "checkedIndex(zero + 2)"
    if part.has_real_headers:
        part.after_runtime.append("string_view")
        # Unless the optimiser removes the check, the link fails too.
        call = 'std::string_view("hello", 5).substr(1, 2).size()'
    part.on_host(call, 2)
    if choices.editable("kernel calls it", (False, True), usual=False):
        part.on_device(call, 2)


def order_of_cstring(part, choices):
    """Only if <cstring> comes after the runtime's header is std::memcpy also for devices."""
    if choices.fixed("comes first", (True, True, False)):
        part.before_runtime.append("cstring")
    else:
        part.after_runtime.append("cstring")
    copy = choices.editable("function", ("memcpy", "std::memcpy"), usual="memcpy")
    body = f"{{ unsigned y; {copy}(&y, &x, sizeof x); return y; }}"
    part.source.append(f"inline __device__ unsigned copied(unsigned x) {body}")
    if choices.fixed("is called", (False, True)):
        part.on_device("copied(zero + 6)", 6)


def variable_that_host_sets(part, choices):
    """Unless clang knows that host code uses it, the optimiser takes it for a constant."""
    forms = {
        "static __device__ unsigned knob = 1;": "knob",
        "static __constant__ unsigned knob = 1;": "knob",
        "inline __device__ unsigned knob = 1;": "knob",
        "template <class T> __device__ T knob = 1;": "knob<unsigned>",
    }
    declaration = choices.fixed("form", forms)
    knob, value = forms[declaration], choices.number("value")
    kind = choices.fixed("setter", ("inline", "template <class = void>"))
    body = f"{{ (void)hipMemcpyToSymbol({knob}, &x, sizeof x); }}"
    part.header += [declaration, f"{kind} void setKnob(unsigned x) {body}"]
    is_set = choices.editable("is set", (False, True), usual=True)
    if is_set:
        part.host_setup.append(f"setKnob({value});")
    part.on_device(knob, value if is_set else 1)


def later_overload(part, choices):
    """A template that the header has used is instantiated at the end of the source."""
    part.header += [
        "struct Tag {};",
        f"template <class T> {_BOTH} unsigned rank(T) {{ return 1; }}",
        f"template <class T> {_BOTH} unsigned rankOf(T x) {{ return rank(x); }}",
        f"inline {_BOTH} unsigned rankOfTag() {{ return rankOf(Tag()); }}",
    ]
    additions = {
        "": 1,
        f"inline {_BOTH} unsigned rank(Tag) {{ return 2; }}": 2,
        f"template <> inline {_BOTH} unsigned rank(Tag) {{ return 3; }}": 3,
        f"template <> inline {_BOTH} unsigned rankOf(Tag) {{ return 4; }}": 4,
    }
    addition = choices.editable("addition", additions)
    part.source.append(addition)
    part.on_both("rankOfTag()", additions[addition])


def counter(part, choices):
    uses = choices.editable("uses", (1, 2, 3))
    part.header += [f"constexpr int counted{n} = __COUNTER__;" for n in range(uses)]
    part.source.append("constexpr int countedLast = __COUNTER__;")
    part.on_both("countedLast - counted0", uses)


def own_path(part, choices):
    part.header += [
        f"template <class T> {_BOTH} const char *nameOf(T) {{ return __PRETTY_FUNCTION__; }}",
        f"inline {_BOTH} const char *caller(const char *at = __builtin_FILE()) {{ return at; }}"
        if choices.fixed("asks for the caller", (False, False, True))
        else "#define caller() __FILE__",
    ]
    texts = ("nameOf([] {})", "nameOf(unnamed)", "__FILE__", "__BASE_FILE__", "caller()")
    for number in range(2):
        text = choices.editable(f"text {number}", texts)
        body = f"{{ struct {{}} unnamed; (void)unnamed; return {text}; }}"
        kind = choices.fixed(f"kind {number}", ("inline", "template <class = void>"))
        part.header.append(f"{kind} {_BOTH} const char *place{number}() {body}")
        part.on_both(f"place{number}()[zero]")
    part.header.append("constexpr unsigned depth = __INCLUDE_LEVEL__;")
    part.on_both("depth")


def warning_at_end_of_file(part, choices):
    """clang keeps lists of these, and warns of what the source has not used or defined."""
    cases = (
        ("static unsigned loose() { return 2; }", "loose()"),
        ("static unsigned loose = 2;", "loose"),
        ("inline unsigned loose();", "loose()"),
        ("template <class T> struct Loose { static T value; };", "Loose<unsigned>::value"),
        ("class Loose { unsigned field = 2; public: unsigned get(); };", "Loose().get()"),
    )
    declaration, use = choices.fixed("case", cases)
    part.header.append(declaration)
    part.flags += ["-Wunused", "-Wundefined-var-template"]
    if declaration.startswith("class"):
        result = choices.editable("result", ("field", "2"))
        part.source.append(f"unsigned Loose::get() {{ return {result}; }}")
    elif choices.editable("is used", (False, True)):
        part.on_host(use, 2)
        part.can_be_simulated = declaration.startswith("static")  # the others are never defined


def header_included_again(part, choices):
    part.files["include/again.h"] = "#ifdef ONCE\n#define TWICE\n#endif\n#define ONCE\n"
    part.header.append("#include <again.h>")
    is_repeated = choices.editable("is repeated", (False, True))
    if is_repeated:
        part.source.append("#include <again.h>")
    part.source.append("#ifdef TWICE\n#define TIMES 2\n#else\n#define TIMES 1\n#endif")
    part.on_both("TIMES", 2 if is_repeated else 1)


def order_of_initialisers(part, choices):
    part.header.append("inline unsigned nextTicket() { static unsigned last; return ++last; }")
    kind = choices.fixed("kind", ("static", "inline"))
    count = choices.editable("count", (1, 2, 3))
    part.header += [f"{kind} unsigned ticket{n} = nextTicket();" for n in range(count)]
    part.source.append("unsigned lastTicket = nextTicket();")
    part.on_host("ticket0 * 10 + lastTicket", 10 + count + 1)


def kernel_in_header(part, choices):
    """Lambdas are numbered as they come, and both sides must agree on the kernel's name."""
    first, second = choices.number("in the header"), choices.number("in the source")
    part.header += [
        "template <class F> __global__ void apply(unsigned *out, F f) { *out = f(); }",
        "template <class F> unsigned applied(F f) {",
        "  unsigned *out;",
        "  (void)hipMallocManaged((void **)&out, sizeof *out, 1);",
        "  apply<<<1, 1>>>(out, f);",
        "  (void)hipDeviceSynchronize();",
        "  return *out;",
        "}",
        f"inline unsigned early() {{ return applied([] __device__ {{ return {first}; }}); }}",
    ]
    part.on_host("early()", first)
    part.on_host(f"applied([] __device__ {{ return {second}; }})", second)


FEATURES = (
    deferred_error,
    deferred_construct,
    deferred_error_of_runtime,
    order_of_cstring,
    variable_that_host_sets,
    later_overload,
    counter,
    own_path,
    warning_at_end_of_file,
    header_included_again,
    order_of_initialisers,
    kernel_in_header,
)

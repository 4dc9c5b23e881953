"""The reader, one construct a case. `@` marks the place that is asked about."""

import pytest

from thc2aten.syntax.cpp import Code, argument_of, can_repeat, function_at, nodes, scopes
from thc2aten.syntax.cpp.declarations import declaration_at, defines


def at(marked, is_cuda=False):
    return Code(marked.replace("@", ""), is_cuda=is_cuda).at(marked.index("@"))


def call(marked):
    node = at(marked)
    return nodes.call_at(node.code, node.start)


def texts(found):
    return [node.text for node in found]


CALLS = {
    "plain": ("void f() { @g(a, h(b, c)); }", None, ["a", "h(b, c)"]),
    "a member of a chain": ("void f() { a.b(1)[2]->@g(x); }", "a.b(1)[2]", ["x"]),
    "a braced temporary": ("void f() { at::Tensor{x}.@g(); }", "at::Tensor{x}", []),
    "a dependent member": ("void f() { x.template @g<T>(1); }", "x", ["1"]),
    "commas in template arguments": ("void f() { @g(h<A, B>(x), y); }", None, ["h<A, B>(x)", "y"]),
    "comparisons": ("void f() { @g(a < b && c > d, e); }", None, ["a < b && c > d", "e"]),
    "a compound literal": ("P p = (P){1, @g(2)};", None, ["2"]),
    "an aligned class": ("struct alignas(8) { int f() { @g(1); } } s;", None, ["1"]),
    "a comment with a bracket": ("void f() { @g(a /* ) */, ')'); }", None, ["a", "')'"]),
    "a raw string": ('void f() { @g(R"(a", b)", c); }', None, ['R"(a", b)"', "c"]),
    "a launch": ("void f() { @k<T><<<a, {b, c}>>>(x); }", None, ["x"]),
    "a launch with spaces": ("void f() { @k << <a, b>> >(x); }", None, ["x"]),
    "in a macro": ('#define M(x) @g(x.dim(), #x " is odd")', None, ["x.dim()", '#x " is odd"']),
    "a pasted receiver": ("#define M(x) x##_t.@g()", "x##_t", []),
    "a macro that opens a block": ("#define M(x) for (;;) { @g(x);", None, ["x"]),
    "a type as a macro's argument": (
        "void f() { @MM(unsigned char, T*, x); }",
        None,
        ["unsigned char", "T*", "x"],
    ),
    "statements as a macro's argument": (
        "void f() { @MM(a, 0, using T = U<A, B>; g<T>();) h(); }",
        None,
        ["a", "0"],
    ),
    "inside those statements": ("void f() { MM(a, NN(b, k<A, B>(x.@g(1));)) }", "x", ["1"]),
    "a loop macro": ("void f() { @LOOP(i, n * 2){ g(); } }", None, ["i", "n * 2"]),
    "a loop macro that looks like a function": ("void f() { @loop(i, n) { g(); } }", None, ["i", "n"]),
    "a macro with no semicolon": ("void f() { @CHECK(x)\n CHECK(y)\n int z; }", None, ["x"]),
    "an initialiser that looks like a prototype": ("void f() { T a(@g(b)); }", None, ["b"]),
    "a format macro": ('void f() { @g("%" PRId64, n); }', None, ['"%" PRId64', "n"]),
    "an assignment before a comma": ("void f() { s = (p = @g(n), ok); }", None, ["n"]),
    "a later branch": ("void f() {\n#if A\nif (a) {\n#else\nif (@g(b)) {\n#endif\n}}", None, ["b"]),
    "beside a broken function": ("void e() { ) ( ? }\nvoid f() { @g(1); }", None, ["1"]),
}


@pytest.mark.parametrize("case", CALLS)
def test_a_call(case):
    marked, receiver, arguments = CALLS[case]
    found = call(marked)
    assert (found.receiver and found.receiver.text, texts(found.arguments)) == (receiver, arguments)
    assert not found.identifier.is_damaged


@pytest.mark.parametrize("marked", ["void @g(int a);", "void @g(int a) {}", "void f() { h(&@g); }"])
def test_what_is_no_call(marked):
    assert call(marked) is None


LOOKUPS = {
    "a parameter": "void f(Buf x) { @x; }",
    "an inner block": "void f(T x) { { Buf x; @x; } }",
    "not a block that has ended": "void f(Buf x) { { T x; } @x; }",
    "not a later local": "Buf x; void f() { @x; T x; }",
    "a second declarator": "void f(T x) { for (Buf a, x;;) @x; }",
    "a constructed local": "void f(T x) { { Buf x(a * b); @x; } }",
    "a condition": "void f(T x) { if (Buf x = g()) @x; }",
    "an init statement": "void f(T x) { switch (Buf x; 1) { default: @x; } }",
    "a case": "void f(T x) { switch (1) { case 1: Buf x; case 2: @x; } }",
    "a loop variable": "void f(T x) { for (Buf x : y) @x; }",
    "not the loop variable in its own range": "void f(Buf x) { for (T x : @x) {} }",
    "an exception": "void f(T x) { try {} catch (Buf& x) { @x; } }",
    "a lambda's parameter": "void f(T x) { [](Buf x) mutable -> int { @x; }; }",
    "not a prototype's parameter": "Buf x; void g(T x); void f() { @x; }",
    "a semicolon after the body": "T x; bool S::f(const Buf& x) const { g(); @x; };",
    "a semicolon after a plain body": "T x; void S::f(Buf x) { g(); @x; };",
    "noexcept": "T x; void f(Buf x) noexcept(true) { @x; }",
    "a reference qualifier": "T x; struct S { virtual void f(Buf x) const & final { @x; } };",
    "a trailing result": "T x; auto f(Buf x) -> decltype(g(1)) { @x; }",
    "braced initialisers": "T x; struct S { S(Buf x) : n{1}, m(2) { @x; } };",
    "an attribute macro": "T x; MY_API INLINE void f(Buf* RESTRICT x) { @x; }",
    "launch bounds": "T x; template <class U> BOUNDS(256) __global__ void f(Buf x) { @x; }",
    "a default in braces": "T x; void f(Buf x = {}) { @x; }",
    "a later member": "T x; struct S { void f() { @x; } Buf x; };",
    "a member of a base": "T x; struct B { Buf x; }; struct S : public B { void f() { @x; } };",
    "an out-of-line method": "T x; template <class U> struct S { Buf x; }; void S<U>::f() { @x; }",
    "not another class's member": "Buf x; struct S { T x; }; void f() { @x; }",
    "a reopened namespace": "T x; namespace n { Buf x; } namespace n { void f() { @x; } }",
    "not another namespace": "Buf x; namespace n { T x; } void f() { @x; }",
    "C linkage": 'extern "C" { Buf x; } void f() { @x; }',
    "the branch that holds": "void f() {\n#if A\nBuf x; @x;\n#else\nT x;\n#endif\n}",
    "a local of a macro": "T x;\n#define M { Buf x; @x; }",
    "not a product": "void f(Buf x) { LOOP(i, a * x) { @x; } }",
}


@pytest.mark.parametrize("case", LOOKUPS)
def test_lookup(case):
    assert scopes.lookup(at(LOOKUPS[case])).type_name == "Buf"


@pytest.mark.parametrize(
    ("marked", "value"),
    [
        ("void f(T x) { { auto [n, x] = g(); @x; } }", "g()"),
        ("void f(T x) { [x = b] { @x; }; }", "b"),
        ("struct S { T a = 1, x = 2; void f() { @x; } };", "2"),
    ],
)
def test_an_initializer(marked, value):
    assert scopes.lookup(at(marked)).initializer.text == value


UNKNOWN = {
    "a declaration with a parse error": "void f(T x) { { Buf ? Odd x; @x; } }",
    "a type that a macro gives": "void f(T x) { { TYPE_OF(b) x = b; @x; } }",
    "typeof": "void f(T x) { { typeof(b[0]) x; @x; } }",
    "branches that disagree": "void f() {\n#if A\nBuf x;\n#else\nT x;\n#endif\n@x; }",
}


@pytest.mark.parametrize("case", UNKNOWN)
def test_what_cannot_be_read_is_unknown(case):
    assert scopes.lookup(at(UNKNOWN[case])).kind == "unknown"


@pytest.mark.parametrize(
    ("marked", "kind", "type_name", "pointers"),
    [
        ("const unsigned long *a, **@x = 0;", "variable", "unsigned long", 2),
        ("void f() { float @x[2][3]; }", "variable", "float", 2),
        ("struct T *@x(int);", "function", "T", 1),
        ("int (*@x)(int);", "variable", "int", 1),
        ("typedef float *@x;", "alias", "float", 1),
        ("template <int @x> void f();", "template", "int", 0),
    ],
)
def test_a_declarator(marked, kind, type_name, pointers):
    node = at(marked)
    found = declaration_at(node.code, node.start)
    assert (found.kind, found.type_name, found.pointers) == (kind, type_name, pointers)


def test_a_function_keeps_the_attributes_that_the_grammar_never_saw():
    text = "int a;\n__global__ __launch_bounds__(256) static void k(float*, int n = 1) { [] { @g(); }; }"
    function = function_at(at(text, is_cuda=True))
    assert (function.name, function.start) == ("k", text.index("__global__"))
    assert {"__global__", "static"} <= function.specifiers
    assert [each.name for each in function.parameters] == ["", "n"]


def test_uses_pass_over_members_strings_and_inner_declarations():
    text = 'void f(T @x) { x(1); s.x; n::x; "x"; { T x; x; } T y(x); }'
    node = at(text)
    found = scopes.uses(declaration_at(node.code, node.start))
    assert [use.statement.text for use in found] == ["x(1);", "T y(x);"]


def test_a_construction_is_a_call_of_its_type():
    found, index = argument_of(at("void f() { Op op(a, @state); }"))
    assert (found.name, index) == ("Op", 1)


@pytest.mark.parametrize("written", ["(half*)p", "reinterpret_cast<half*>(p)"])
def test_a_cast(written):
    value = at(f"auto @x = {written};").parent.child("value")
    assert texts(nodes.as_cast(value)) == ["half*", "p"]


@pytest.mark.parametrize(
    ("written", "repeats"),
    [("x.size(0) * (int)n", True), ("g(n)", False), ("a[i++]", False), ("(n = 2)", False)],
)
def test_what_can_be_evaluated_twice(written, repeats):
    assert can_repeat(at(f"auto @x = {written};").parent.child("value")) is repeats


@pytest.mark.parametrize(
    ("text", "is_defined"),
    [
        ("#define N 1", True),
        ("enum { A, N };", True),
        ("typedef struct { int a; } N;", True),
        ("inline int N(int a) { return a; }", True),
        ("int N(int a);", False),
        ("void f(int N) { g(a * N(1)); }", False),
    ],
)
def test_what_defines_a_name(text, is_defined):
    assert defines(Code(text), "N") is is_defined


def test_only_the_statement_with_the_error_is_damaged():
    assert at("void f() { a(); @g(1 ? , 2); b(); }").is_damaged
    assert at("T x; void f(Buf ? Odd x) { @x; }").is_damaged
    assert not at("void f() { @a(); g(1 ? , 2); b(); }").is_damaged


def test_a_new_error_is_seen_in_a_body_and_in_a_macro():
    text = "#define M g(1)\nvoid e() { ) ( }\nvoid f() { h(1); }"
    assert Code(text.replace("g(1)", "g(1 ?)")).parses_worse_than(Code(text))
    assert Code(text.replace("h(1)", "h(1 ?)")).parses_worse_than(Code(text))
    assert not Code(text.replace("h(1)", "h(1, 2)")).parses_worse_than(Code(text))

"""The way up a tree, and what questions about names cost in long code."""

import gc
import weakref

import pytest

from thc2aten.syntax.bounds import TooLarge
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, ancestors, enclosing


def climbed(node):
    while node := node.parent:
        yield node


def test_two_trees_of_one_text_are_not_mixed_up():
    modules = [Module("def f(x):\n    return [g(y) for y in x]\n") for _ in range(2)]
    for pair in zip(*(module.nodes("identifier") for module in modules), strict=True):
        for node in pair:
            assert list(ancestors(node)) == list(climbed(node))
            assert enclosing(node, "call") == next((n for n in climbed(node) if n.type == "call"), None)


def test_a_module_is_not_kept_alive_and_its_nodes_still_answer():
    module = Module("def f(x):\n    return x\n")
    *_, node = module.identifiers("x")
    assert names.scope_of(node).type == "function_definition"
    kept = weakref.ref(module._ancestry)
    del module
    gc.collect()
    assert not kept()
    assert edits.statement_of(node).type == "return_statement"


@pytest.mark.parametrize(
    "body",
    [
        "".join(f"    y{n} = x\n    x = y{n}\n" for n in range(4000)),
        "    x" + ".add(x)" * 2000,
        "    x = g(x); " * 6000,
    ],
    ids=["function", "chain", "line"],
)
def test_every_name_of_long_code_is_answered(body):
    module = Module("def f(x):\n" + body + "\n")
    for node in filter(names.is_read, module.identifiers("x")):
        [binder] = names.bindings(module, node)
        assert names.uses(module, binder, "x")
        assert names.scope_of(node) == module.statements[0]


def test_too_many_values_of_one_name_are_refused():
    module = Module("if c:\n    x = 1\n" * 1001 + "x\n")
    *_, use = module.identifiers("x")
    with pytest.raises(TooLarge, match="more than 1000 values that `x` may hold"):
        names.bindings(module, use)


def test_the_index_of_words_finds_what_a_search_does():
    text = "\xef\xbb\xbfa = ab.a + 'a' + \xc3\xa9a + \xc3\xa9  # a\n"
    searched, indexed = Module(text), Module(text)
    for number in range(200):
        assert not any(indexed.identifiers(f"other{number}"))
    for name, count in [("a", 2), ("ab", 1), ("\xc3\xa9", 1)]:
        places = [[node.start_byte for node in module.identifiers(name)] for module in (searched, indexed)]
        assert places[0] == places[1]
        assert len(places[0]) == count


@pytest.mark.parametrize(
    ("inner", "owner"), [("x = 2", "g"), ("pass", "f"), ("nonlocal x; x = 2", "f"), ("global x; x = 2", "")]
)
def test_whose_variable_a_name_is(inner, owner):
    module = Module(f"def f():\n    x = 1\n    def g():\n        {inner}\n        return x\n")
    *_, use = module.identifiers("x")
    assert module.field(names.owner(module, "x", use), "name") == owner

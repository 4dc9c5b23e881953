"""A walk ends, asks each question once, and answers alike in any order."""

from thc2aten.syntax.bounds import Walk


def length(walk, links, start, asked=None):
    """The longest way from `start` to an end, or None if that is not known."""

    def work_out():
        if asked is not None:
            asked.append(start)
        rest = [length(walk, links, each, asked) for each in links.get(start, ())]
        return None if None in rest else 1 + max(rest, default=0)

    return walk.ask(start, work_out, None)


def test_crossing_paths_are_walked_once():
    links, asked = {n: range(n) for n in range(12)}, []
    assert length(Walk(), links, 11, asked) == 12
    assert sorted(asked) == list(range(12))


def test_a_circle_is_unknown():
    links = {"a": ["b"], "b": ["a"]}
    walk = Walk()
    assert [length(walk, links, name) for name in "abc"] == [None, None, 1]


def test_crossing_paths_past_the_bound_are_walked_once():
    links, asked = {n: [n - 1, n - 1, n - 2] for n in range(2, 200)}, []
    assert length(Walk(), links, 199, asked) is None
    assert len(asked) == len(set(asked))


def test_earlier_questions_do_not_change_an_answer():
    links = {n: [n - 1] for n in range(1, 10)}
    walk = Walk(steps=4)
    in_order = [length(walk, links, n) for n in range(10)]
    assert in_order == [length(Walk(steps=4), links, n) for n in range(10)] == [1, 2, 3, 4, *[None] * 6]

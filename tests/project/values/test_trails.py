"""A trail visits each expression once, and one that is too long is never taken for one that ends."""

import pytest

from thc2aten.project.values.trails import MAX_TRAIL, all_lead_on, reached
from thc2aten.syntax.bounds import TooLarge
from thc2aten.syntax.python.tree import Module


def test_a_circle_ends():
    assert all_lead_on(0, lambda n: [(n + 1) % 5])
    assert reached(Module(""), [3], lambda n: [(n + 1) % 5]) == [3, 4, 0, 1, 2]


def test_one_bad_end_decides():
    assert not all_lead_on(0, lambda n: None if n == 4 else [n + 1, n + 2])


@pytest.mark.parametrize("unknown", [False, True])
def test_an_endless_trail_is_unknown(unknown):
    assert all_lead_on(0, lambda n: [n + 1], unknown) is unknown


def test_an_endless_trail_cannot_be_listed():
    with pytest.raises(TooLarge, match=str(MAX_TRAIL)):
        reached(Module(""), [0], lambda n: [n + 1])

"""To be deleted: ask project/guards."""
# ruff: noqa: F401

from thc2aten.project.guards.passage import Passage, joined, of_answer
from thc2aten.project.guards.toolkit_numbers import (
    ASKS_THE_COMPILER,
    compare,
    may_choose,
    provides_for,
    release_in,
)

Reach = Passage

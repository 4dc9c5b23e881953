"""The rules, the registry of fixers, and the one loop that takes their edits."""

from thc2aten.engine.patterns import of_a_tensor, unknown_receiver, unreadable
from thc2aten.engine.registry import on_call, on_file, on_project
from thc2aten.engine.settings import Settings, applies

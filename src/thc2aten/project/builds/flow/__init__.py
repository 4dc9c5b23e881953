"""Where the values in a Python build script come from. It reads; it runs nothing.

The resolver says which variable a name is. This package adds what is written to that variable.
It takes all writes, wherever they stand, since a fix must hold in whichever order a script runs.
"""

from thc2aten.project.builds.flow.branches import are_exclusive, branches_around
from thc2aten.project.builds.flow.contents import elements, leaves, parts, pieces, trace
from thc2aten.project.builds.flow.texts import UNKNOWN, literal, reads_environment, strings
from thc2aten.project.builds.flow.values import Key, Value
from thc2aten.project.builds.flow.variables import is_traced, module_named, origins, stores
from thc2aten.project.builds.flow.writes import (
    ADDERS,
    attributes_named,
    functions_called,
    functions_named,
    name_of,
    parameters,
    target,
)

__all__ = [
    "ADDERS",
    "UNKNOWN",
    "Key",
    "Value",
    "are_exclusive",
    "attributes_named",
    "branches_around",
    "elements",
    "functions_called",
    "functions_named",
    "is_traced",
    "leaves",
    "literal",
    "module_named",
    "name_of",
    "origins",
    "parameters",
    "parts",
    "pieces",
    "reads_environment",
    "stores",
    "strings",
    "target",
    "trace",
]

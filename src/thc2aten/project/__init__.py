"""What the project holds: its files, their includes, and the types in them."""

from thc2aten.project.files.text import Text
from thc2aten.project.known.library import TENSOR, Type
from thc2aten.project.project import Project, Source

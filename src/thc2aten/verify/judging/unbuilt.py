"""What it means that a wrapper misses a module of the project's own."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from thc2aten.project import Source
from thc2aten.syntax.python.edits import literal_strings
from thc2aten.verify.building.plans import PlannedExtension
from thc2aten.verify.finding.scripts import strings_of
from thc2aten.verify.workplace.workshop import Workshop

_MISSING = re.compile(
    r"(?:ImportError|ModuleNotFoundError): (?:No module named|cannot import name|the extension) '([\w.]+)'"
    r"|ImportError: .*/(\w+)[\w.-]*\.so: file too short"  # the placeholder of one that was not asked for
)
_COMPILED = (".pyx", ".cpp", ".cc", ".cu")


def missing_module(message: str) -> str | None:
    match = _MISSING.match(message)
    return match and (match[1] or match[2])


@dataclass(frozen=True)
class Unbuilt:
    workshop: Workshop
    built: list[PlannedExtension]
    is_whole: bool
    """Whether every route of the project was followed to its end. If not, more may be missing."""

    def extension(self, module: str) -> PlannedExtension | None:
        """The built extension that an import was after."""
        last = module.rpartition(".")[2]
        return next((each for each in self.built if each.name.rpartition(".")[2] == last), None)

    def is_anothers(self, module: str, importer: Path | None) -> bool:
        """Whether a cffi script beside the importer makes a namesake of an extension, such as `_ext`."""
        project, last = self.workshop.project, module.rpartition(".")[2]
        scripts = (each for each in project.containing("set_source") if each.language == "python")
        beside = (each for each in scripts if importer and each.path.parent == importer.parent)
        return bool(self.extension(module)) and any(last in strings_of(each) for each in beside)

    def has_a_source(self, module: str) -> bool:
        """A compiled module is not always known by name, but is often named after a source."""
        last = module.rpartition(".")[2]
        return any(path.stem == last and path.suffix in _COMPILED for path in self.workshop.files)

    def script_of(self, module: str) -> Path | None:
        """A setup script that declares the module."""
        last = module.rpartition(".")[2]
        for source in self.workshop.project.containing("ext_modules"):
            if source.language == "python" and source.may_contain(last) and last in _declared(source):
                return source.path
        return None

    def is_in_an_own_package(self, module: str) -> bool:
        """As a `version.py` is, which a step should have written."""
        package = "/".join(module.split(".")[:-1])
        modules = (path for path in self.workshop.files if path.suffix == ".py")
        return bool(package) and any(path.parent.match(package) for path in modules)


def _declared(script: Source) -> Iterator[str]:
    """The last part of the name of each Cython source, and of what an Extension of any kind is called."""
    yield from (Path(text).stem for text in strings_of(script) if text.endswith(".pyx"))
    for call in script.module.nodes("call"):
        callee = call.child_by_field_name("function")
        if callee and script.module[callee].endswith("Extension"):
            yield from (
                text.rpartition(".")[2] for _, text in islice(literal_strings(script.module, call), 1)
            )

"""The port renames C files, and names each kernel in the place of its object. Other uses of a name block."""

from collections.abc import Iterator
from pathlib import Path

from tree_sitter import Node

from thc2aten.fixers.ffi.draft import Blocker
from thc2aten.fixers.ffi.extension import FfiExtension
from thc2aten.fixers.ffi.kernels import uncompiled
from thc2aten.fixers.ffi.script import FfiScript, calls
from thc2aten.project import Source
from thc2aten.project.builds import jobs
from thc2aten.project.file_patterns import fits, name_fits
from thc2aten.project.python import meanings
from thc2aten.syntax.build.make import Makefile
from thc2aten.syntax.build.model import Command, Word, resolve
from thc2aten.syntax.python import edits as python_edits
from thc2aten.syntax.python.tree import Module, ancestors, callee_of, owner_of

_ONLY_READ = ("os.path.", "glob.", "pathlib.Path")
_BUILTINS = {f"builtins.{name}" for name in ("print", "len", "list", "sorted", "str", "tuple", "map", "all")}
_COLLECTING = ("append", "extend", "insert")
_HOLDING = ("assignment", "augmented_assignment", "for_statement", "for_in_clause")


def blockers(extension: FfiExtension) -> Iterator[Blocker]:
    yield from _handled_objects(extension)
    yield from _widened_patterns(extension)
    yield from _named_in_python(extension)
    yield from _prerequisites(extension)
    yield from _removals(extension)


def _handled_objects(extension: FfiExtension) -> Iterator[Blocker]:
    """A script that compiles to an object's name, or cleans it up, would destroy the kernel's source."""
    script, module = extension.script, extension.script.module
    carriers = [kernel.object.node for kernel in extension.kernels]
    creations, followed = set(calls(script.source)), set()
    for carrier in carriers:
        statement = python_edits.statement_of(carrier)
        for outer in ancestors(carrier):
            if outer in creations or outer == statement.parent:
                break
            if outer.type == "call" and not _leaves_files_alone(script.source, outer):
                message = "this would be given the kernel's source for its object; move it to a shell script"
                yield script.blocked(outer, message).blocker
                break
            if holder := _holder(module, outer):
                # A comprehension keeps its variable to itself.
                scope = outer.parent if outer.type == "for_in_clause" else None
                for name in module.nodes("identifier", within=holder):
                    if (module[name], scope) not in followed:
                        followed.add((module[name], scope))
                        carriers += python_edits.references(module, module[name], scope)


def _leaves_files_alone(source: Source, call: Node) -> bool:
    if callee := meanings.callee(source, call):
        return callee in _BUILTINS or callee.startswith(_ONLY_READ) or callee.endswith(("Error", "Exception"))
    return source.module.field(callee_of(call), "attribute") in (*_COLLECTING, "format", "join", "endswith")


def _holder(module: Module, node: Node) -> Node | None:
    """What an assignment, a loop or an `append` puts a value in."""
    if node.type == "call" and module.field(callee_of(node), "attribute") in _COLLECTING:
        return owner_of(callee_of(node))
    return node.child_by_field_name("left") if node.type in _HOLDING else None


def _widened_patterns(extension: FfiExtension) -> Iterator[Blocker]:
    """`*.c` becomes `*.cpp` and `*.o` becomes `*.cu`, which must find no more than they did."""
    script = extension.script
    strays = [(kernel.object, path) for kernel in extension.kernels for path in uncompiled(kernel)]
    places = [script.place(named.node, named.text) for named in script.sources]
    for named, place in zip(script.sources, places, strict=True):
        if "*" in named.text and place.suffix == ".c":
            pattern = place.with_suffix(".cpp")
            found = (path for path in (*extension.project.files("c++"), *places) if fits(path, pattern))
            strays += ((named, path) for path in found)
    for node, name in dict.fromkeys((named.node, path.name) for named, path in strays):
        yield script.blocked(node, f"this pattern would find {name} too; list the files").blocker


def _named_in_python(extension: FfiExtension) -> Iterator[Blocker]:
    """Another kind of extension, such as Cython's, may compile a C file, or the script may look for it."""
    for path in extension.renames:
        for source in extension.project.containing(path.name):
            if source.path == extension.script.path or (
                any(source.module.identifiers("Extension")) and not calls(source)
            ):
                ported = [named.node for call in calls(source) for named in FfiScript(source, call).sources]
                for node, text in python_edits.literal_strings(source.module, source.module.root):
                    if source.path.parent / text == path and node not in ported:
                        message = f"this names {path.name} too, which the port would turn into C++"
                        yield Blocker(source.path, node.start_byte, message)


def _prerequisites(extension: FfiExtension) -> Iterator[Blocker]:
    for job in jobs.jobs(extension.project):
        if job.language == "make" and (file := job.files.get(job.path)):
            makefile = Makefile(file, job.folder, {}, job.load)
            written = [word for rule in makefile.recipes for word in rule.prerequisites]
            for word in makefile.variables.expand(written):
                if (path := resolve(word, makefile.folder)) in extension.renames:
                    message = f"Make would wait for {path.name}; name {extension.renames[path].name} instead"
                    yield Blocker(word.statement.file.path, word.start, message)


def _removals(extension: FfiExtension) -> Iterator[Blocker]:
    """A clean-up may take every `.cpp` file for one that Cython generated."""
    for command in jobs.commands(extension.project):
        for word in command.arguments:
            if word.text.endswith(".cpp"):
                for path in (path for path in extension.renames.values() if _removes(command, word, path)):
                    message = f"this would remove the ported {path.name}; name the generated files"
                    yield Blocker(command.statement.file.path, command.statement.start, message)


def _removes(command: Command, pattern: Word, path: Path) -> bool:
    if command.program == "rm":
        return fits(path, command.path(pattern))
    if command.program == "find" and not {"-delete", "rm"}.isdisjoint(command.texts):
        return path.is_relative_to(command.path(command.arguments[0])) and name_fits(path.name, pattern.text)
    return False

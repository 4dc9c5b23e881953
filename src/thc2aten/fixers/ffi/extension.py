"""One ffi extension: its script and the files that it builds."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from thc2aten.fixers.ffi import kernels, toolkit_archives
from thc2aten.fixers.ffi.draft import Blocker
from thc2aten.fixers.ffi.native.c_functions import functions, in_files
from thc2aten.fixers.ffi.script import FfiScript, Named
from thc2aten.project import Source
from thc2aten.project.builds.jobs import commands, compiled, jobs, partly_followed
from thc2aten.project.known import legacy
from thc2aten.syntax.build.comments import without_comments
from thc2aten.syntax.cpp import Declaration
from thc2aten.syntax.python.tree import ancestors, items

# What distutils took, and setuptools still does. The rest of `create_extension` is rewritten.
_KNOWN_ARGUMENTS = frozenset(
    """name headers sources verbose with_cuda package relative_to define_macros undef_macros include_dirs
    libraries library_dirs runtime_library_dirs extra_objects extra_compile_args extra_link_args
    language""".split()  # noqa: SIM905
)


def paths_of(named: list[Named]) -> list[Path]:
    return list(dict.fromkeys(path for each in named for path in each.paths))


class FfiExtension:
    def __init__(self, script: FfiScript) -> None:
        self.script = script
        self.project = script.source.project
        self.kernels = kernels.kernels(script)
        self.sources = paths_of(script.sources)
        self.headers = paths_of(script.headers)
        self.kernel_sources = paths_of([kernel.object for kernel in self.kernels])
        self.prebuilt_kernels = [
            path for path in kernels.built_elsewhere(script) if path not in self.kernel_sources
        ]

    def _with_includes(self, paths: list[Path]) -> list[Path]:
        included = (header for path in paths for header in self.project.includes.below(path))
        return list(dict.fromkeys([*paths, *included]))

    @cached_property
    def native_files(self) -> list[Path]:
        return self._with_includes(
            [*self.sources, *self.headers, *self.kernel_sources, *self.prebuilt_kernels]
        )

    @cached_property
    def read_as_c(self) -> list[Path]:
        return self._with_includes([*(path for path in self.sources if path.suffix == ".c"), *self.headers])

    @cached_property
    def definitions(self) -> dict[str, tuple[Source, Declaration]]:
        """The first definition of each function, by name."""
        found: dict[str, tuple[Source, Declaration]] = {}
        for source, function in in_files(self.project, self.native_files):
            if function.body:
                found.setdefault(function.name, (source, function))
        return found

    @property
    def files(self) -> list[Path]:
        return [self.script.path, *self.native_files]

    @property
    def build_files(self) -> set[Path]:
        """The build files that compile its kernels."""
        return {command.statement.file.path for kernel in self.kernels for command in kernel.commands}

    @cached_property
    def libraries(self) -> list[Named]:
        """The extra objects that are not kernels."""
        compiled = [kernel.object.node for kernel in self.kernels]
        named = self.script.named("extra_objects", (".o", ".obj", ".so", ".a", ".lib"))
        archives = toolkit_archives.terms(self.script)
        kept = (each for each in named if each.node not in compiled)
        return [
            each for each in kept if not any(node in archives for node in (each.node, *ancestors(each.node)))
        ]

    @cached_property
    def renames(self) -> dict[Path, Path]:
        """Objects are named after the stem, so a source may not share its stem with a kernel."""
        renames = {}
        for path in (path for path in self.sources if path.suffix == ".c"):
            is_taken = any(self.project.holds(path.with_suffix(suffix)) for suffix in (".cu", ".cpp"))
            renames[path] = path.with_name(f"{path.stem}_host.cpp" if is_taken else f"{path.stem}.cpp")
        return renames

    def blockers(self) -> Iterator[Blocker]:
        script = self.script

        def at(named: Named, message: str) -> Blocker:
            return script.blocked(named.node, message).blocker

        for name, node in script.arguments.items():
            if name not in _KNOWN_ARGUMENTS:
                yield script.blocked(node, f"the argument {name} has no automatic port").blocker
        splats = [n for n in items(script.call.child_by_field_name("arguments")) if n.type.endswith("_splat")]
        if (
            splats
            or not script.headers
            or "sources" not in script.arguments
            or not (self.kernels or script.sources)
        ):
            yield script.blocked(script.call, "its files are known only by running the script").blocker
        for named in (*script.sources, *script.headers):
            if not named.paths:
                yield at(named, f"{named.text} is not a file of the project")
            elif script.is_named_from_above(named):
                yield at(named, f"{named.text} is named from a folder above; name it from the script's own")
            elif any(map(Path.is_symlink, named.paths)):
                yield at(named, f"{named.text} is a link")
            elif "*" in named.text and any(self.renames.get(p, p).stem != p.stem for p in named.paths):
                yield at(named, "a source here has the same stem as a kernel; rename one of them")
        for named in self.libraries:
            if named.text.endswith((".o", ".obj", ".cu.so")):
                yield at(named, f"the source of {named.text} cannot be found")
        for path in self.files:
            if reason := self.project.finder.reason_to_leave(path) or (
                not self.project.source(path) and self.project.unreadable.get(path)
            ):
                yield script.blocked(script.call, f"{path.name} {reason}").blocker
        for source in self.project.sources(self.native_files):
            for include in source.code.includes:
                if self.project.includes.resolve(source.path, include.header, include.quoted) in self.renames:
                    yield Blocker(source.path, include.start, "this includes a file that is also compiled")
        yield from self._unnamed_kernels()
        yield from self._build_file_blockers()

    def _build_file_blockers(self) -> Iterator[Blocker]:
        for source in self.project.sources(self.prebuilt_kernels):
            if source.sees_header(legacy.is_th_header):
                yield Blocker(source.path, 0, "this kernel uses TH; name its object in the script")
        for command in commands(self.project):
            for path in compiled(self.project, command):
                if path in self.renames:
                    message = f"this compiles {path.name} too, which the port would turn into C++"
                    yield Blocker(command.statement.file.path, command.statement.start, message)
        for path in sorted(self.build_files & partly_followed(self.project)):
            yield Blocker(path, 0, "this file is part of a build that is too large to follow")
        unread = {path: problem for job in jobs(self.project) for path, problem in job.unread.items()}
        for source in self.project.sources(unread):
            code = without_comments(source.text)
            if any(kernel.name in code for kernel in self.kernel_sources) and kernels.may_give_flags(code):
                problem = unread[source.path]
                yield Blocker(
                    source.path, problem.offset, f"the kernels' flags are unknown, because {problem}"
                )

    def _unnamed_kernels(self) -> Iterator[Blocker]:
        """Objects that a command line or another build tool supplied would be missing from the port."""
        if "extra_objects" not in self.script.arguments:
            return
        own = [function for _, function in in_files(self.project, self.native_files)]
        undefined = {s.name for s in own} - {s.name for s in own if s.body}
        callers = list(self.project.sources(self.sources))
        called = {name for name in undefined for source in callers if any(source.calls(name))}
        if not called:
            return
        nearby = (
            p for p in self.project.files("c++") if p.suffix == ".cu" and p.is_relative_to(self.script.folder)
        )
        for source in self.project.sources(nearby):
            if any(s.body and s.name in called for s in functions(source)):
                message = f"{source.path.name} is needed, and the script does not name its object"
                yield self.script.blocked(self.script.arguments["extra_objects"], message).blocker

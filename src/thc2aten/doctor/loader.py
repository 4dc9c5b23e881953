"""Works out what the dynamic loader would do with a library, in a Python that has imported torch."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from thc2aten.doctor.elf import Library, NotALibrary
from thc2aten.toolchain.compilers import output_of
from thc2aten.toolchain.python import Interpreter

# A library's symbol names come before its code.
_HEAD_BYTES = 1 << 20


@dataclass
class Unresolved:
    libraries: list[str] = field(default_factory=list)
    symbols: list[str] = field(default_factory=list)
    versions: list[tuple[Path, str]] = field(default_factory=list)
    """Each a library that was found, and a symbol version that it lacks."""


class Loader:
    def __init__(self, interpreter: Interpreter) -> None:
        self.interpreter = interpreter
        self.torch = interpreter.require_torch()
        self._opened: dict[Path, Library | None] = {}

    def open(self, path: Path) -> Library | None:
        if path not in self._opened:
            try:
                self._opened[path] = Library(path)
            except NotALibrary:
                self._opened[path] = None
        return self._opened[path]

    def torch_libraries(self) -> Iterator[Library]:
        return filter(None, map(self.open, sorted((self.torch.folder / "lib").glob("lib*.so"))))

    def unresolved(self, binary: Library) -> Unresolved:
        result = Unresolved()
        for name in binary.needed:
            if self._find(name, binary) is None:
                result.libraries.append(name)
        for name, version in binary.needed_versions:
            library = self._find(name, binary)
            if library and library.versions and version not in library.versions:
                result.versions.append((library.path, version))
        # Python's own symbols, and those of the libraries that torch loads globally, are there for all.
        shared = [self.interpreter.program, self.torch.folder / "lib/libtorch_global_deps.so"]
        symbols = set(binary.imports)
        for library in self._with_dependencies([binary, *filter(None, map(self.open, shared))]):
            symbols = {symbol for symbol in symbols if symbol not in library.exports}
            if not symbols:
                break
        result.symbols = sorted(symbols)
        return result

    def provider(self, symbol: str, others: Iterable[Path]) -> Library | None:
        """The first of `others`, or of the system's libraries, that exports `symbol`."""
        wanted = b"%s\0" % symbol.encode(errors="replace")
        for path in dict.fromkeys([*others, *self._system_libraries.values()]):
            try:
                with path.open("rb") as file:
                    likely = wanted in file.read(_HEAD_BYTES)
            except OSError:
                continue
            if likely and (library := self.open(path)) and symbol in library.exports:
                return library
        return None

    def _with_dependencies(self, libraries: list[Library]) -> Iterator[Library]:
        for library in libraries:
            yield library
            for name in library.needed:
                if (found := self._find(name, library)) and found not in libraries:
                    libraries.append(found)

    def _find(self, name: str, needer: Library) -> Library | None:
        return next(
            (found for path in self._candidates(name, needer) if (found := self.open(path))),
            None,
        )

    def _candidates(self, name: str, needer: Library) -> Iterator[Path]:
        # What torch has loaded is not searched for. That is why ldd's `libc10.so => not found` is harmless.
        for path in self.interpreter.loaded_libraries:
            if f"{path.name}.".startswith(f"{name}."):
                yield path
        from_environment = map(Path, filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":")))
        for folder in [*from_environment, *needer.search_path]:
            if os.path.isfile(folder / name):
                yield (folder / name).resolve()
        if name in self._system_libraries:
            yield self._system_libraries[name]
        yield from (Path(folder, name) for folder in ("/lib64", "/usr/lib64", "/lib", "/usr/lib"))

    @cached_property
    def _system_libraries(self) -> dict[str, Path]:
        listing = output_of(shutil.which("ldconfig") or "/sbin/ldconfig", "-p")
        entries = re.findall(r"^\s+(\S+) \(.*64.*\) => (.+)$", listing, re.MULTILINE)
        return {name: Path(path).resolve() for name, path in reversed(entries)}

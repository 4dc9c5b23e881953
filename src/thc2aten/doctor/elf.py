"""Reads what a shared library needs and offers, without loading it."""

import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from elftools.elf.elffile import ELFFile

_WEAK = 2
_FATBIN_MAGIC = 0xBA55ED50
_FATBIN_HEADER = struct.Struct("<IHHQ")  # magic, version, header size, size of the entries
_FATBIN_ENTRY = struct.Struct("<HHIQ12xI")  # kind, version, header size, payload size, architecture
_PTX = 1
_MOST_VERSIONS = 1000


class NotALibrary(Exception):
    """The message says what the file is instead."""


@dataclass(frozen=True)
class GpuCode:
    architecture: int
    is_ptx: bool

    def runs_on(self, gpu: int) -> bool:
        return self.architecture <= gpu and (self.is_ptx or self.architecture // 10 == gpu // 10)


class Library:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.needed: list[str] = []
        self.search_path: list[Path] = []
        self.versions: set[str] = set()
        self.needed_versions: list[tuple[str, str]] = []
        self._places: dict[str, tuple[int, int]] = {}
        if not path.is_file():
            raise NotALibrary("it is not a regular file")
        try:
            with path.open("rb") as file:
                self._read(file)
        except OSError as error:
            raise NotALibrary(error.strerror or "it is damaged") from error

    def _read(self, file: BinaryIO) -> None:
        magic = file.read(4)
        if magic != b"\x7fELF":
            other = magic[:2] == b"MZ" or magic in (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
            raise NotALibrary("it is a Windows or macOS binary" if other else "it is not an ELF file")
        try:
            self._read_sections(ELFFile(file), os.fstat(file.fileno()).st_size)
        except NotALibrary:
            raise
        except Exception as error:  # pyelftools raises whatever a damaged field happens to cause
            raise NotALibrary("it is truncated or damaged") from error
        if ".dynsym" not in self._places or ".dynstr" not in self._places:
            raise NotALibrary("it is not a shared library")

    def _read_sections(self, elf: Any, file_size: int) -> None:
        self.machine: str = elf.get_machine_arch()
        if elf.elfclass != 64 or not elf.little_endian:
            raise NotALibrary("it is not for a 64-bit little-endian machine")
        for section in elf.iter_sections():
            start, size = section["sh_offset"], section["sh_size"]
            if section["sh_type"] != "SHT_NOBITS":
                if start + size > file_size:
                    raise NotALibrary("it is truncated or damaged")
                self._places[section.name] = (start, size)
            if section["sh_type"] == "SHT_DYNAMIC":
                self._read_dynamic(section)
            elif section["sh_type"] in ("SHT_GNU_verneed", "SHT_GNU_verdef"):
                self._read_versions(section)

    def _read_dynamic(self, section: Any) -> None:
        for tag in section.iter_tags():
            if tag.entry.d_tag == "DT_NEEDED":
                self.needed.append(tag.needed)
            elif folders := getattr(tag, "runpath", None) or getattr(tag, "rpath", None):
                origin = str(self.path.parent)
                expanded = folders.replace("${ORIGIN}", origin).replace("$ORIGIN", origin)
                self.search_path += map(Path, expanded.split(":"))

    def _read_versions(self, section: Any) -> None:
        if section.num_versions() > _MOST_VERSIONS:
            raise NotALibrary("it is truncated or damaged")
        for version, names in section.iter_versions():
            if section["sh_type"] == "SHT_GNU_verdef":
                self.versions.add(next(names).name)
            elif version["vn_cnt"] <= _MOST_VERSIONS:
                self.needed_versions += [(version.name, name.name) for name in names]

    def _section(self, name: str) -> bytes:
        start, size = self._places.get(name, (0, 0))
        with self.path.open("rb") as file:
            file.seek(start)
            return file.read(size)

    @cached_property
    def _symbols(self) -> tuple[frozenset[str], list[str]]:
        # pyelftools would take seconds over libtorch_cpu.so; unpacking the table directly takes milliseconds.
        table, names = self._section(".dynsym"), self._section(".dynstr").decode("latin-1") + "\0"
        defined, undefined = [], []
        for start, kind, section in struct.iter_unpack("<IBxH16x", table[: len(table) // 24 * 24]):
            if name := names[start : names.find("\0", start)]:
                if section:
                    defined.append(name)
                elif kind >> 4 != _WEAK:
                    undefined.append(name)
        return frozenset(defined), undefined

    @property
    def exports(self) -> frozenset[str]:
        return self._symbols[0]

    @property
    def imports(self) -> list[str]:
        """The symbols that must be found elsewhere for the library to load."""
        return self._symbols[1]

    def gpu_code(self) -> Iterator[set[GpuCode]]:
        """What each CUDA source was compiled for. The layout is undocumented: a surprise ends it."""
        data = self._section(".nv_fatbin")
        start = 0
        while start + _FATBIN_HEADER.size <= len(data):
            magic, _, header_size, size = _FATBIN_HEADER.unpack_from(data, start)
            end = start + header_size + size
            if magic != _FATBIN_MAGIC or header_size < _FATBIN_HEADER.size or end > len(data):
                return
            found, entry = set(), start + header_size
            while entry + _FATBIN_ENTRY.size <= end:
                kind, _, header_size, size, architecture = _FATBIN_ENTRY.unpack_from(data, entry)
                if header_size < _FATBIN_ENTRY.size:
                    return
                found.add(GpuCode(architecture, kind == _PTX))
                entry += header_size + size
            if found:
                yield found
            start = (end + 7) // 8 * 8

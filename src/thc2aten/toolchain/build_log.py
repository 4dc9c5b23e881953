"""Reads errors and deprecation warnings out of what compilers, linkers and Python print."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

from thc2aten.toolchain.symbols import demangle

_LONGEST_LINE = 5000
_LONGEST_MESSAGE = 600
_CONTEXT_LINES = 80

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_PATH = r"(?P<path>(?:[A-Za-z]:)?[^\s:][^:]*?)"
_PLACE = _PATH + r"(?::(?P<line>\d{1,9})(?::(?P<column>\d{1,9}))?|\((?P<nvcc_line>\d{1,9})\))"
_DIAGNOSTIC = re.compile(
    _PLACE + r": (?P<severity>(?:fatal |catastrophic )?error|warning)(?: #[\w-]+| C\d+)?: (?P<message>.+)"
)
_INCLUDED_FROM = re.compile(r"(?:In file included )?from " + _PLACE + r"[:,]$")
_REQUIRED_FROM = re.compile(_PLACE + r": +(?:recursively )?required (?:from|by)")
_EXPANDED_AT = re.compile(_PLACE + r": note: (?:in expansion of|in instantiation of|expanded from)")
_INSTANTIATED_AT = re.compile(r"at line (?P<line>\d{1,9}) of (?P<path>.+)$")
_TOOL_ERROR = re.compile(
    r"(?:nvcc|nvlink|ptxas)\b.{0,300}?\b(?:fatal|error) *: .+"
    r"|(?:\S*/)?(?:[\w.-]*-)?(?:cc1plus|cc1|cc|gcc|[cg]\+\+|clang\+*|ninja)(?:-\d+)?: (?:fatal )?error: .+"
    r"|(?:\S*/)?(?:ba)?sh: (?:line )?(?:\d+: )?.+: (?:command not found|not found|No such file or directory)"
    r"|error: (?:command .+ failed: .+|unknown file type .+|Error: setup script .+|Microsoft Visual C\+\+ .+)"
    r"|cl : Command line error .+|Compatibility with CMake < .+"
    r"|ERROR: Could not find a version that satisfies .+"
    r"|make(?:\[\d+\])?: (?:\*\*\* No rule to make .+|.+: No such file or directory)"
    r"|lib[\w.+-]+ => not found"
)
_CYTHON_ERROR = re.compile(
    r"(?P<path>[^\s:]+\.(?:pyx|pxd|pxi)):(?P<line>\d{1,9}):(?P<column>\d{1,9}): (?P<message>.+)"
)
_CMAKE_ERROR = re.compile(r"CMake Error(?: at (?P<path>.+):(?P<line>\d{1,9})\b)?")
_LINKER_ERROR = re.compile(
    r"(?:cannot find (?:-l|\S+\.(?:o|a|so)\b)|undefined reference to|multiple definition of"
    r"|hidden symbol `|relocation R_\w+ against).*"
)
_UNDEFINED_SYMBOL = re.compile(r"(?:(?P<binary>[^\s:'\"]{1,1000}): )?undefined symbol: (?P<symbol>[\w.$]+)")
_FRAME = re.compile(r'File "(?P<path>[^"]+)", line (?P<line>\d{1,9})(?:, in (?P<function>\S+))?')
_EXCEPTION = re.compile(r"(?:\w+\.)*(?:\w*(?:Error|Exception)|SystemExit|InvalidVersion)(?:: .*|$)")
_SAYS_LITTLE = re.compile(r"SyntaxError: invalid syntax$|object is not callable")
# These only say that a compiler failed, which the compiler has said better.
_ECHO = re.compile(
    r"Error (?:compiling objects|building extension)|Command '?\[.{0,3}ninja|ld returned 1 exit"
)


@dataclass(frozen=True)
class Message:
    text: str
    path: str | None = None
    line: int | None = None
    column: int | None = None
    symbol: str | None = None
    """The mangled name, if this is an undefined symbol; `path` is then the binary that needs it."""


IsOwn = Callable[[str], bool]


def outside_installed_packages(path: str) -> bool:
    return not re.search(r"(site|dist)-packages/|^/usr/|/lib/python\d|/cuda[^/]*/(.*/)?include/|^<", path)


def errors(log: str, is_own: IsOwn = outside_installed_packages) -> Iterator[Message]:
    """Every error in `log`, placed where possible at the line of the user's own code that led to it."""
    lines = _lines(log)
    frame: Message | None = None
    innermost: str | None = None  # the last function of the traceback being read
    code = ""  # and its line
    for index, line in enumerate(lines):
        if match := _FRAME.match(line):
            innermost, code = match["function"] or "<module>", "".join(lines[index + 1 : index + 2])
            frame = _placed("", match) if is_own(match["path"]) else frame
        elif "undefined symbol: " in line and (match := _UNDEFINED_SYMBOL.search(line)):
            text = f"undefined symbol: {demangle(match['symbol'])}"
            yield Message(text[:_LONGEST_MESSAGE], path=match["binary"], symbol=match["symbol"])
            frame = innermost = None
        elif match := _DIAGNOSTIC.match(line):
            if match["severity"] != "warning":
                yield _in_own_code(match, lines, index, is_own)
        elif match := _CYTHON_ERROR.match(line):
            yield _placed(match["message"], match)
        elif match := _CMAKE_ERROR.match(line):
            text = " ".join(takewhile(bool, lines[index + 1 : index + _CONTEXT_LINES]))
            yield _placed(text, match) if match["path"] else Message(text or line)
        elif _EXCEPTION.match(line) or (innermost and re.match(r"[\w.]+\.[A-Z]\w+: ", line)):
            if line.startswith("IndexError") and innermost:
                # The message alone says nothing, and torch raises one when it finds no GPU to build for.
                line += f" in {innermost}"
            elif innermost and _SAYS_LITTLE.search(line):
                line += f" in {innermost}: {code}"
            if not _ECHO.search(line):
                yield replace(frame or Message(""), text=line[:_LONGEST_MESSAGE])
            frame = innermost = None
        elif (match := _TOOL_ERROR.match(line) or _LINKER_ERROR.search(line)) and not _ECHO.search(line):
            yield Message(" ".join(match[0].split())[:_LONGEST_MESSAGE])


def first_errors(log: str, is_own: IsOwn = outside_installed_packages) -> list[Message]:
    """The first error of each command in a whole build's log, without repeats."""
    found = []
    for section in re.split(r"(?m)^[ \t]*(?=FAILED: |Traceback \(most recent|\[\d+/\d+\] )", log):
        messages = list(errors(section, is_own))
        found += messages[:1] + [message for message in messages[1:] if message.symbol]
    return list(dict.fromkeys(found))


def deprecations(log: str, is_own: IsOwn) -> list[Message]:
    """The deprecation warnings that the user's own lines cause."""
    lines = _lines(log)
    found = []
    for index, line in enumerate(lines):
        match = _DIAGNOSTIC.match(line) if "deprecated" in line else None
        if match and match["severity"] == "warning":
            # A header that is merely included is not to blame for what torch does inside it.
            message = _in_own_code(match, lines, index, is_own, through_includes=False)
            if message.path and is_own(message.path):
                found.append(message)
    return found


def _lines(log: str) -> list[str]:
    plain = _COLOUR.sub("", log).translate({0x2018: "'", 0x2019: "'"})
    return [line[:_LONGEST_LINE].strip() for line in plain.split("\n")]


def _placed(text: str, place: re.Match[str]) -> Message:
    groups = place.groupdict()
    column = groups.get("column")
    line = int(groups["line"] or groups["nvcc_line"])
    return Message(text[:_LONGEST_MESSAGE], place["path"], line, int(column) if column else None)


def _in_own_code(
    diagnostic: re.Match[str], lines: list[str], index: int, is_own: IsOwn, through_includes: bool = True
) -> Message:
    """An error inside a torch macro, template or header belongs to the line that used it."""
    text = diagnostic["message"]
    if index + 1 < len(lines) and lines[index + 1].startswith("argument types are: "):
        text += f"; {lines[index + 1]}"
    elif index + 1 < len(lines) and text.endswith("must be a class or namespace name"):
        text += f"; in: {lines[index + 1]}"  # nvcc does not say which
    if is_own(diagnostic["path"]):
        return _placed(text, diagnostic)
    after = _until_next_diagnostic(lines[index + 1 : index + _CONTEXT_LINES])
    before = _until_next_diagnostic(lines[max(index - _CONTEXT_LINES, 0) : index][::-1])[::-1]
    places = [_EXPANDED_AT.match(line) or _INSTANTIATED_AT.search(line) for line in after]
    places += [_REQUIRED_FROM.match(line) for line in before]
    if through_includes:
        places += [_INCLUDED_FROM.match(line) for line in before]
    return _placed(text, next((place for place in places if place and is_own(place["path"])), diagnostic))


def _until_next_diagnostic(lines: list[str]) -> list[str]:
    end = next((index for index, line in enumerate(lines) if _DIAGNOSTIC.match(line)), len(lines))
    return lines[:end]

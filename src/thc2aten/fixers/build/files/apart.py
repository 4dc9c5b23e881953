"""The compilations of a build file that have nothing to do with torch, and whose flags must stay."""

from collections.abc import Iterator

from thc2aten.fixers.build.files.common import is_top_of_vendored, is_vendored, remembered
from thc2aten.project.builds.jobs import Job, compiled, goals_of, is_compiler, outputs, uses_torch
from thc2aten.project.builds.linking import is_among, library_files, linked_names
from thc2aten.project.files.text import Text
from thc2aten.syntax.build import cmake
from thc2aten.syntax.build.model import Command, as_pattern


def apart_from_torch(job: Job, also_dependents: bool) -> list[Command]:
    """The compilations that make a product of their own, in any goal of the job's file.

    `also_dependents` counts a program that only links a library which torch's extension links too.
    """
    key = ("apart", job.path, also_dependents)
    return job.project.remember(key, lambda: _apart(job, also_dependents))


@remembered
def bound_to_an_old_standard(job: Job) -> list[Command]:
    """The compilations without torch's headers whose code C++17 refuses, even if torch's links them."""

    def is_bound(command: Command) -> bool:
        sources = job.project.sources(compiled(job.project, command))
        return any(source.sees(_lists_exceptions, _lists_exceptions) for source in sources)

    plain = (command for command in job.compilers if not uses_torch(job.project, command))
    return list(filter(is_bound, plain))


def _lists_exceptions(text: Text) -> bool:
    """As in `void f() throw(int)`."""
    if not text.may_name("throw"):
        return False
    nodes = map(text.code.at, text.code.find("throw"))
    return any(node and node.kind == "throw_specifier" and node.children for node in nodes)


def _apart(job: Job, also_dependents: bool) -> list[Command]:
    goals = goals_of(job)
    graph = _Graph([command for goal in goals for command in goal.commands])
    users = job.project.sources({path for goal in goals for path in goal.users})
    linked = {name for script in users for name in linked_names(script)}
    with_torch = {_key(command) for goal in goals for command in goal.against_torch}
    seeds = [i for i, command in enumerate(graph.commands) if _key(command) in with_torch]
    torchs = graph.closure(seeds, graph.consumers)
    for index, command in enumerate(graph.commands):
        if any(is_among(path.name, linked) for path in outputs(command)):
            torchs.add(index)
    torchs = graph.closure(list(torchs), graph.producers)
    if not also_dependents:
        torchs = graph.closure(list(graph.closure(list(torchs), graph.consumers)), graph.producers)
    other_goals = {_key(command) for goal in goals if not goal.is_torch for command in goal.compilers}
    # The tests and examples of a project that is vendored as a subdirectory are seldom built at all.
    products = []
    for index, command in enumerate(graph.commands):
        is_main_program = is_top_of_vendored(job, command) and _is_always_built_program(command)
        if is_vendored(job, command) and not is_main_program:
            continue
        has_inputs = bool(graph.producers[index] or compiled(job.project, command))
        is_target = also_dependents and command.program == cmake.COMPILER  # it can keep its own standard
        is_product = has_inputs and is_compiler(command) and (is_target or not _stops_at_objects(command))
        if index not in torchs and (is_product or _key(command) in other_goals):
            products.append(index)
    return [graph.commands[index] for index in sorted(graph.closure(products, graph.producers) - torchs)]


def _is_always_built_program(command: Command) -> bool:
    is_program = command.program == cmake.COMPILER and "executable" in command.head.text.lower()
    return is_program and not command.statement.blocks and "EXCLUDE_FROM_ALL" not in command.texts


def _key(command: Command) -> tuple[object, ...]:
    return command.statement, *command.texts


def _stops_at_objects(command: Command) -> bool:
    """Who links an object, or a static library, may be hidden in a function that is not followed."""
    if command.program == cmake.COMPILER:
        is_shared = not {"SHARED", "MODULE"}.isdisjoint(command.texts)
        return not is_shared and "executable" not in command.head.text.lower()
    return not {"-c", "-dc", "-dlink", "-lib", "-M", "-MM", "-E"}.isdisjoint(command.texts)


class _Graph:
    """Which command takes what another makes, going by the names of the files."""

    def __init__(self, commands: list[Command]) -> None:
        tools = (command for command in commands if is_compiler(command) or command.program == "ar")
        self.commands = list({_key(command): command for command in tools}.values())
        makers: dict[str, list[int]] = {}
        for index, command in enumerate(self.commands):
            for path in outputs(command):
                makers.setdefault(path.name, []).append(index)
        self.producers: list[list[int]] = [[] for _ in self.commands]
        self.consumers: list[list[int]] = [[] for _ in self.commands]
        for index, command in enumerate(self.commands):
            for maker in {maker for name in _inputs(command) for maker in makers.get(name, ())} - {index}:
                self.producers[index].append(maker)
                self.consumers[maker].append(index)

    @staticmethod
    def closure(start: list[int], edges: list[list[int]]) -> set[int]:
        found, pending = set(start), list(start)
        while pending:
            fresh = set(edges[pending.pop()]) - found
            found |= fresh
            pending += fresh
        return found


def _inputs(command: Command) -> Iterator[str]:
    for text in command.texts:
        if text.startswith("-l"):
            yield from library_files(text.removeprefix("-l"))
        else:
            yield as_pattern(text).rstrip("/").rpartition("/")[2]

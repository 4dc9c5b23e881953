"""One finding for each legacy Function: the whole conversion, or what prevents it."""

from collections.abc import Iterator, Sequence

from thc2aten.core.model import Site
from thc2aten.fixers.functions import call_sites, classes, instances, uses
from thc2aten.fixers.functions.classes import FunctionClass
from thc2aten.fixers.functions.convert import FunctionPort
from thc2aten.fixers.functions.merge import can_merge_init
from thc2aten.fixers.functions.obstacles import obstacles, to_instances
from thc2aten.fixers.functions.uses import Use
from thc2aten.project import Source
from thc2aten.project.age.dating import INSTANCES_GONE
from thc2aten.project.age.written_for import is_older
from thc2aten.syntax.python.tree import items


def sites(source: Source) -> Iterator[Site]:
    for legacy in (found for found in classes.function_classes(source) if found.forward.is_bound):
        found = list(uses.find(legacy))
        kinds = {use.kind for use in found}
        # Today an instance can still be made. Only calling it fails.
        if legacy.needs_instance or any(use.calls() for use in found):
            yield from _sites(legacy, found, may_be_applied="apply" in kinds and not legacy.needs_instance)
        elif "apply" not in kinds and (legacy.forward.receiver == "self" or "stored" in kinds):
            # Today `apply` can call a forward that lacks only the decorator. Old torch's could not.
            is_old = is_older(source, INSTANCES_GONE)
            if is_old is False:
                continue
            for site in _sites(legacy, found, may_be_applied=not is_old):
                message = f"{site.message}, unless it is only ever called through apply"
                yield site if is_old else site._replace(message=message, safe=False, severity="warning")


def _sites(legacy: FunctionClass, found: Sequence[Use], may_be_applied: bool) -> Iterator[Site]:
    message = f"{legacy.name} is an instance-style Function"
    site = Site(legacy.node.start_byte, message=message, path=legacy.source.path)
    needed = instances.needs(legacy, found)
    calls = call_sites.rewrite_all(legacy, found) if can_merge_init(legacy) else None
    stranded = [use for use in found if use.kind == "apply" and calls is None and needed.reach_forward]
    obstacle = next(obstacles(legacy, found), None)
    if not obstacle and calls is None:
        obstacle = next(to_instances(legacy, found), None)
    if obstacle or (stranded and may_be_applied):
        reason = obstacle or "it keeps state on its instances, but is also called through apply"
        yield site._replace(message=f"{message}, and cannot be converted: {reason}")
        return
    conversion = FunctionPort(legacy, needed if calls is None else None, is_once=not may_be_applied)
    if _returns_input(legacy):
        site = site._replace(notice="forward returns its input, so the result cannot be changed in place now")
    yield site._replace(edits=[*conversion.edits(), *(calls or ())])
    for use in stranded:
        yield Site(
            use.node.start_byte,
            message=f"{legacy.name} needs an instance, which apply does not give it",
            path=use.source.path,
        )


def _returns_input(legacy: FunctionClass) -> bool:
    """Whether `forward` may return one of its inputs, or a view of one."""
    module, inputs = legacy.module, {parameter.name for parameter in legacy.forward.parameters}
    if any(name == "mark_dirty" for name, _ in legacy.forward.attributes()):
        return False
    for statement in legacy.forward.own("return_statement"):
        for value in items(statement):
            method = value.child_by_field_name("function")
            is_view = method and module.field(method, "attribute") in ("view", "view_as")
            if (module.field(method, "object") if method and is_view else module[value]) in inputs:
                return True
    return False


def old_calls(static: FunctionClass, caller: Source) -> Iterator[Site]:
    """Where a file still calls an instance of a static Function."""
    if (
        not static.is_direct
        or static.methods.keys() & {"__call__", "__new__"}
        or "__call__" in static.constants
    ):
        return
    for use in uses.in_file(static, caller):
        if use.calls():
            edits, is_sure = call_sites.rewrite_for_static(static, use)
            message = f"{static.name} has a static forward, but an instance of it is called"
            yield Site(use.node.start_byte, edits, message, safe=is_sure, path=caller.path)

"""`include_paths` and `library_paths`, whose first parameter was `cuda: bool` and is now a device type."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.build.cpp_extension.calls import countable_calls, is_truth_value
from thc2aten.project import Source
from thc2aten.project.builds import flow
from thc2aten.project.builds.flow import Value
from thc2aten.project.python import meanings
from thc2aten.syntax.python import edits

_FUNCTIONS = ("include_paths", "library_paths")


@on_file(*_FUNCTIONS, language="python")
def build_cuda_paths(source: Source, settings: Settings) -> Iterator[Site]:
    """The arguments "cuda" and "" satisfy the old parameter and the new one."""
    if not meanings.names_any(source, *_FUNCTIONS):
        return
    module = source.module
    for call, _ in countable_calls(source, *_FUNCTIONS):
        positional, keywords = module.arguments(call)
        switch = keywords.get("cuda") or next(iter(positional), None)
        if not switch or len(positional) + len(keywords) > 1:  # a second parameter came with the new first
            continue
        if positional and switch.type in ("false", "none"):
            continue
        argument = switch if positional else switch.parent or switch
        chosen = f'"cuda" if {edits.operand(module, switch)} else ""'
        fix = [edits.replace(argument, {"true": '"cuda"', "false": ""}.get(switch.type, chosen))]
        if not positional or is_truth_value(source, switch):
            yield Site(argument.start_byte, fix)
        elif not _may_be_a_device_type(Value(source, switch)):
            message = "if this is a bool, CUDA's folders are now left out"
            yield Site(argument.start_byte, fix, message, safe=False, severity="warning")


def _may_be_a_device_type(switch: Value) -> bool:
    return flow.strings(switch) != [flow.UNKNOWN] or "device" in switch.text or "type" in switch.text

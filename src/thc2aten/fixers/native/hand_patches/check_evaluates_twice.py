"""A home-made check macro that evaluates the checked call twice."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Source
from thc2aten.syntax.cpp import as_call, words_of

_STATUS = {"CUDNN_STATUS_SUCCESS", "CUBLAS_STATUS_SUCCESS", "cudaSuccess", "CUDA_SUCCESS"}
_STATUS |= {"cudaGetErrorString", "cudnnGetErrorString"}


@on_file(*_STATUS)
def check_evaluates_twice(source: Source, settings: Settings) -> Iterator[Site]:
    code = source.code
    for macro in (macro for macro in code.macros if words_of(code.body_spelling(macro)) & _STATUS):
        for index, parameter in enumerate(macro.parameters or ()):
            mentions = map(code.at, code.find(parameter, macro.body))
            evaluated = [use for use in mentions if use.kind == "identifier" and not use.inside("decltype")]
            given = (a for _, call in source.callers(macro.name) for a in call.arguments[index : index + 1])
            calls = filter(None, map(as_call, given))
            is_cudas = (call.name.startswith("cu") or call.qualifier == "thc2aten" for call in calls)
            if len(evaluated) > 1 and any(is_cudas):
                message = f"{macro.name} evaluates `{parameter}` twice, so a failing call is repeated"
                yield Site(evaluated[1].start, message=message)

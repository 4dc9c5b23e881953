"""c10's `CHECK_EQ` and its kin gained the prefix `TORCH_`."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_call
from thc2aten.fixers.native.aten.rival_macros import unless_rivalled
from thc2aten.project import Source
from thc2aten.project.native import reach
from thc2aten.syntax.cpp import Call, insert

_COMPARISONS = [
    f"{debug}CHECK_{test}" for debug in ("", "D") for test in ("EQ", "NE", "LE", "LT", "GE", "GT", "NOTNULL")
]
_OTHER_LOGGING = ("glog/", "caffe", "tensorflow/", "dmlc/", "absl/", "tvm/", "mxnet/", "doctest", "paddle/")


def _is_other_logging(header: str) -> bool:
    return header.startswith(_OTHER_LOGGING)


@on_call(*_COMPARISONS)
def check_eq(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    if not source.sees_header(_is_other_logging):
        message = f"{call.name} is now TORCH_{call.name}"
        site = Site(call.start, [insert(call.start, "TORCH_")], message, includes=["c10/util/Logging.h"])
        if source.sees_header(reach.is_foreign):
            message += ", unless a header from outside the project defines it"
            site = site._replace(message=message, safe=False, severity="warning")
        yield unless_rivalled(source, site, call.name, f"TORCH_{call.name}")

"""Ways to step in at each ATen call that an operator makes, from Python or from C++."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

_ALLOCATORS = {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"}
_RESIZERS = {"resize_", "resize_as_"}


class _Mode(TorchDispatchMode):  # type: ignore[misc]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch would import its compiler, which takes seconds


class FillFreshMemory(_Mode):
    def __init__(self, fill: float) -> None:
        super().__init__()
        self._fill = fill

    def __torch_dispatch__(self, operator: Any, _: Any, arguments: Any = (), keywords: Any = None) -> Any:
        name = operator.overloadpacket.__name__
        fresh = name in _ALLOCATORS or (name in _RESIZERS and not arguments[0].numel())
        result = operator(*arguments, **(keywords or {}))
        if fresh and result.layout == torch.strided:
            # 1 for integers, since they may be indices.
            result.fill_(self._fill if result.is_floating_point() else int(self._fill != 0))
        return result


class BeforeEachComputation(_Mode):
    """Allocations and views compute nothing."""

    def __init__(self, action: Callable[[], None]) -> None:
        super().__init__()
        self._action = action

    def __torch_dispatch__(self, operator: Any, _: Any, arguments: Any = (), keywords: Any = None) -> Any:
        is_view = any(each.alias_info and not each.alias_info.is_write for each in operator._schema.returns)
        if not is_view and operator.overloadpacket.__name__ not in _ALLOCATORS | _RESIZERS:
            self._action()
        return operator(*arguments, **(keywords or {}))

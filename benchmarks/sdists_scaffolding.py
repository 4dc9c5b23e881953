"""A pytest plug-in for the tests that old releases ship. It changes no test and no expected value."""

import pytest
import torch


def get_all_dtypes() -> list[torch.dtype]:
    """As in torch 1.1, which these tests were written for."""
    integers = [torch.uint8, torch.bool, torch.int8, torch.int16, torch.int32, torch.int64]
    return [*integers, torch.float16, torch.float32, torch.float64]


def skip_for_want_of_a_gpu() -> None:
    pytest.skip("needs a GPU")


torch.testing.get_all_dtypes = get_all_dtypes
if not torch.cuda.is_available():
    # The first use of a GPU comes through here. Such a test has not failed: it has not run.
    torch.cuda._lazy_init = skip_for_want_of_a_gpu

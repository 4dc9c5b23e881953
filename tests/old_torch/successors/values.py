"""The arguments of the recorded calls, and how a result is put into a few numbers.

This runs under Python 2.7 and 3.7, and under every torch from 1.0.1 on.
"""

import math

try:
    import numpy
    import torch
except ImportError:
    numpy = torch = None

# Options that a fixer cannot read off the call.
yes, no, two, nothing = True, False, 2, ()


def real(*shape):
    """In no order, of both signs, and far from singular."""
    count = torch.Size(shape).numel()
    return torch.tensor([math.sin(n * n + 1.0) for n in range(count)], dtype=torch.float64).view(*shape)


def definite(*shape):
    """Its triangles differ, so that reading the wrong one shows."""
    return real(*shape) + 4 * torch.eye(shape[-1], dtype=torch.float64)


def spectrum(*batch):
    """Six pairs a row, zero where a real signal's must mirror itself. irfft of others is undefined."""
    pairs = real(*batch).unsqueeze(-1).unsqueeze(-1).add(real(6, 2)).sin()
    return pairs * torch.tensor([0, 1, 1, 0, 1, 0], dtype=torch.float64).view(6, 1)


def columns(x):
    return x.transpose(-1, -2).contiguous().transpose(-1, -2)


def shifted(x):
    """Contiguous, at an odd place in its storage."""
    return torch.cat([x.new_zeros(1), x.contiguous().view(-1)])[1:].view(x.shape)


def imaginary(x):
    return torch.complex(x, x.flip(-1))


def factors():
    pivots = torch.tensor([[3, 2, 3], [2, 3, 3]], dtype=torch.int32)
    return definite(2, 3, 3), pivots


def describe(value, signless):
    """A tensor or an array is its dtype, shape, strides, and two sums that weigh its elements unequally."""
    if torch and isinstance(value, torch.Tensor):
        return _array(str(value.dtype), value.detach().numpy(), value.stride(), signless)
    if numpy and isinstance(value, numpy.ndarray):
        kind = str(value.dtype) + ("" if value.flags.writeable else " read-only")
        return _array(kind, value, [step // value.itemsize for step in value.strides], signless)
    if isinstance(value, (list, tuple)):
        return [describe(item, signless) for item in value]
    return repr(value)


def _array(dtype, array, strides, signless):
    elements = [complex(element) for element in array.ravel()]
    numbers = [abs(z) if signless else z.real + 0.7 * z.imag for z in elements]
    sums = [sum(x * math.cos(step * n) for n, x in enumerate(numbers)) for step in (0.9, 2.3)]
    # The stride of a dimension with one element says nothing.
    steps = [strides[axis] if size > 1 and array.size else 0 for axis, size in enumerate(array.shape)]
    return {
        "form": [dtype.replace("torch.", ""), list(array.shape)],
        "strides": steps,
        "sums": [round(total, 4) for total in sums],
    }

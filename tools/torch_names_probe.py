"""Run by date_torch_names.py inside each interpreter, Python 3.7 included.

Reads dotted names as JSON. Writes those of them that this torch has, with all others that it lists, and for
each the parameters of its signature or else the words of its documentation.
"""

import importlib
import inspect
import json
import pkgutil
import re
import sys
import warnings

OWNERS = """
torch torch.Tensor torch.amp torch.autograd torch.backends torch.cuda torch.cuda.amp torch.fft torch.jit
torch.linalg torch.nn torch.nn.functional torch.nn.init torch.nn.utils torch.optim torch.optim.lr_scheduler
torch.special torch.utils torch.utils.cpp_extension torch.utils.data
"""
KEYWORD_KINDS = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def load(owner):
    try:
        return importlib.import_module(owner)
    except ImportError:
        return getattr(sys.modules["torch"], owner.partition(".")[2], None)


def described(member):
    """`parameters` are those that it is known to take; with `exact`, it takes no others."""
    if not callable(member):
        return {"parameters": [], "exact": False, "words": []}
    documentation = str(member.__doc__ or "")
    words = sorted(set(re.findall(r"\w+", documentation)))
    try:
        parameters = inspect.signature(member).parameters.values()
    except (TypeError, ValueError):
        heading = documentation.strip().partition("->")[0].partition("\n\n")[0]
        return {"parameters": re.findall(r"(\w+)=", heading), "exact": False, "words": words}
    return {
        "parameters": [parameter.name for parameter in parameters if parameter.kind in KEYWORD_KINDS],
        "exact": all(parameter.kind != inspect.Parameter.VAR_KEYWORD for parameter in parameters),
        "words": words,
    }


def main():
    warnings.simplefilter("ignore")
    asked = [name.rpartition(".") for name in json.load(sys.stdin)]
    found = {}
    for owner in OWNERS.split():
        holder = load(owner)
        if holder is None:
            continue
        submodules = {name for _, name, _ in pkgutil.iter_modules(getattr(holder, "__path__", []))}
        for name in {*dir(holder), *submodules, *(name for of, _, name in asked if of == owner)}:
            if not name.startswith("_") and (name in submodules or hasattr(holder, name)):
                found[f"{owner}.{name}"] = described(getattr(holder, name, None))
    json.dump({"version": str(sys.modules["torch"].__version__), "names": found}, sys.stdout)


main()

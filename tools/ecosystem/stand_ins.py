"""Stands in for what a checkout lacks: its built extensions, absent packages, and its own scripts."""

import ast
import functools
import sys
import types
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder
from pathlib import Path


class _AnythingType(type):
    """A class that can be subclassed, indexed and combined, and that has every public attribute."""

    def __getattr__(cls, name):
        if name.startswith("__") or cls.__module__ != __name__:
            raise AttributeError(name)
        return _anything(name)

    def __call__(cls, *arguments, **keywords):
        if cls.__module__ != __name__:  # the project's own subclass
            return super().__call__(*arguments, **keywords)
        if len(arguments) == 1 and isinstance(arguments[0], type | types.FunctionType) and not keywords:
            return arguments[0]  # a decorator
        return _anything(cls.__name__)

    def _another(cls, *_):
        return _anything(cls.__name__)

    __getitem__ = __or__ = __ror__ = __add__ = __radd__ = __sub__ = __rsub__ = _another
    __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __enter__ = __setitem__ = _another

    def __exit__(cls, *_):
        return False

    def __index__(cls):
        return 1

    def __iter__(cls):
        return iter(())


def _anything(name):
    return _AnythingType(name, (), {"__module__": __name__, "__init__": lambda *_, **__: None})


class _Module(types.ModuleType):
    def __getattr__(self, name):
        if name == "__version__":
            return "99.0.0"
        if name.startswith("__"):
            raise AttributeError(name)
        setattr(self, name, _anything(name))
        return getattr(self, name)


class _Loader:
    def create_module(self, spec):
        return _Module(spec.name)

    def exec_module(self, module):
        pass


def _stand_in(name, folders=None):
    spec = ModuleSpec(name, _Loader())
    spec.submodule_search_locations = folders or []
    return spec


class _Scripts:
    """Comes first, so that none of the project's scripts is run, and none of its binaries is loaded."""

    def __init__(self, plan):
        self.root, self.scripts = plan["root"], set(plan["scripts"])

    def find_spec(self, name, path=None, target=None):
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin and spec.origin.startswith(self.root):
            if spec.origin in self.scripts or isinstance(spec.loader, ExtensionFileLoader):
                return _stand_in(name, spec.submodule_search_locations)
        return None


class _Absent:
    """Comes last, and answers for modules that nothing else has found."""

    def __init__(self, plan, base):
        self.root = plan["root"]
        self.built, self.removed = set(plan["built"]), set(plan["removed"])
        self.scripts = _Scripts(plan)
        # Projects put folders such as lib/ on the path by hand. Those above the module are likeliest.
        self.folders = sorted(plan["folders"], key=lambda folder: not Path(base).is_relative_to(folder))

    def find_spec(self, name, path=None, target=None):
        asker = _importing_frame()
        file = asker.f_code.co_filename
        # A library that looks for an optional package must not be told that it is there.
        if not file.startswith(self.root):
            return None
        package, _, last = name.rpartition(".")
        if package:
            is_own = any(folder.startswith(self.root) for folder in path)
            is_absent = isinstance(sys.modules.get(package), _Module) or (is_own and last in self.built)
            return _stand_in(name) if is_absent else None
        if name in self.removed:
            return None
        if spec := self.scripts.find_spec(name, self.folders) or PathFinder.find_spec(name, self.folders):
            return spec
        if name in self.built:
            return _stand_in(name)
        sibling = PathFinder.find_spec(name, [str(Path(file).parent)])
        is_python2_import = sibling and sibling.origin not in (None, file)
        return None if is_python2_import or asker.f_lineno in _optional_lines(file) else _stand_in(name)


def _importing_frame():
    frame = sys._getframe(2)
    while "importlib" in frame.f_code.co_filename:
        frame = frame.f_back
    return frame


@functools.cache
def _optional_lines(file):
    """The lines of each `try` that goes on without what it imports."""
    lines = set()
    for node in ast.walk(ast.parse(Path(file).read_bytes())):
        if isinstance(node, ast.Try) and node.handlers:
            if not any(isinstance(each, ast.Raise) for each in ast.walk(node.handlers[0])):
                lines.update(range(node.lineno, node.handlers[0].lineno))
    return lines


def install(plan, base):
    import torch.utils.cpp_extension

    def load(name, *_, **__):
        return _Module(name)

    torch.utils.cpp_extension.load = torch.utils.cpp_extension.load_inline = load
    torch.ops.load_library = load
    sys.modules["torch.utils.tensorboard"] = _Module("tensorboard")  # it needs a third-party package
    sys.meta_path.insert(0, _Scripts(plan))
    sys.meta_path.append(_Absent(plan, base))

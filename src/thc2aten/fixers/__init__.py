"""The rewrites that a pattern cannot express. Importing a module here registers its fixers."""

from importlib import import_module
from pathlib import Path

_HERE = Path(__file__).parent

for _path in sorted(_HERE.glob("*/**/*.py")):
    if b"\n@on_" in _path.read_bytes():
        import_module(".".join([__name__, *_path.relative_to(_HERE).with_suffix("").parts]))

"""Where a binary came from, and so how to make it again."""

import json
import os
import shlex
from pathlib import Path
from urllib.parse import unquote, urlsplit

from thc2aten.doctor.leftovers import build_products, build_script, clean_rebuild, contains

_REINSTALL = ("--no-build-isolation", "--no-cache-dir", "--force-reinstall", "--no-deps")


def site_folder(binary: Path) -> Path | None:
    return next((path for path in binary.parents if path.name in ("site-packages", "dist-packages")), None)


def project_of(binary: Path) -> Path | None:
    script = None if site_folder(binary) else build_script(binary.parent)
    return script.folder if script else None


def rebuild_command(binary: Path, python: Path) -> str | None:
    if distribution := _distribution(binary):
        name = distribution.name.partition("-")[0]
        source = _installed_from(distribution)
        install = shlex.join(
            [str(python), "-m", "pip", "install", *_REINSTALL, "--no-binary", name, str(source or name)]
        )
        # pip builds a local project in place, where the old objects still are.
        old = sorted(source.glob("build/lib.*")) + sorted(source.glob("build/temp.*")) if source else []
        return f"{shlex.join(['rm', '-rf', *map(str, old)])} && {install}" if old else install
    if contains(binary.with_name("build.ninja"), b"TORCH_EXTENSION_NAME"):
        # load() builds it again at the next import. Its build folder may also hold the sources.
        objects = sorted(binary.parent.glob("*.o"))
        return shlex.join(["rm", "-f", *map(str, [binary, *objects])])
    if not site_folder(binary) and (script := build_script(binary.parent)):
        products = build_products(script)
        if not any(map(binary.is_relative_to, products)):
            products.append(binary)
        return clean_rebuild(script, products, str(python))
    return None


def removal_command(path: Path, python: Path) -> str:
    if distribution := _distribution(path):
        return shlex.join([str(python), "-m", "pip", "uninstall", distribution.name.partition("-")[0]])
    return shlex.join(["rm", str(path)])


def _distribution(path: Path) -> Path | None:
    """The metadata folder of the installed package that holds `path`."""
    site = site_folder(path)
    if site is None:
        return None
    top = site / path.relative_to(site).parts[0]
    if top.suffix == ".egg":
        return top
    entry = os.fsencode(path.relative_to(site)) + b","
    return next((folder for folder in site.glob("*.dist-info") if contains(folder / "RECORD", entry)), None)


def _installed_from(distribution: Path) -> Path | None:
    try:
        url = urlsplit(json.loads((distribution / "direct_url.json").read_bytes())["url"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
    source = Path(unquote(url.path))
    return source if url.scheme == "file" and os.path.isdir(source) else None

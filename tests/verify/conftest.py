import textwrap

import pytest


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    return folder


@pytest.fixture
def project(tmp_path, request):
    """Write files into a project folder, and return the folder.

    Unless told otherwise it builds in place: `develop` imports torch three times over.
    """

    def write(files):
        if request.node.get_closest_marker("build"):
            files = {"README.md": "```\npython setup.py build_ext --inplace\n```\n", **files}
        for name, text in files.items():
            path = tmp_path / "project" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(text).lstrip("\n"))
        return tmp_path / "project"

    return write

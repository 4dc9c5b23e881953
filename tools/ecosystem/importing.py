"""Imports a project's modules in an interpreter that has torch and no network."""

import json
import os
import subprocess
import threading
from pathlib import Path
from typing import NamedTuple

from .modules import import_plan
from .versions import CheckError

_NO_NETWORK = ["unshare", "--user", "--map-root-user", "--net"]


class Failure(NamedTuple):
    cause: str
    path: str  # the innermost statement that is the project's own
    line: int
    last_line: int


Imports = dict[str, Failure | None]  # by path. A module that turned out to start work is left out.


class Importer:
    """Keeps one server for each thread, since loading torch costs more than most projects do."""

    def __init__(self, python: str) -> None:
        self.python = python
        self._servers: dict[int, subprocess.Popen[str]] = {}

    def __enter__(self) -> "Importer":
        return self

    def __exit__(self, *_: object) -> None:
        for server in self._servers.values():
            server.kill()
            server.wait()

    def imports(self, root: Path) -> Imports:
        server = self._server()
        print(json.dumps(import_plan(root)), file=server.stdin, flush=True)
        answer = json.loads(server.stdout.readline())
        return {path: Failure(*failure) if failure else None for path, failure in answer.items()}

    def _server(self) -> "subprocess.Popen[str]":
        thread = threading.get_ident()
        if thread not in self._servers:
            command = [*_NO_NETWORK, self.python, str(Path(__file__).with_name("import_server.py"))]
            environment = {**os.environ, "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
            environment.pop("PYTHONPATH", None)
            try:
                server = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
                )
            except OSError as error:
                raise CheckError(f"the import check needs Linux's `unshare`: {error}") from error
            self._servers[thread] = server
            if not server.stdout.readline():
                raise CheckError(
                    f"{self.python} did not import torch under `unshare`; see --python and --no-imports"
                )
        return self._servers[thread]

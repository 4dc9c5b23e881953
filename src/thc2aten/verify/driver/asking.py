"""How a process of a build step talks to thc2aten: through files, as no descriptor survives pip."""

from __future__ import annotations

import json
import os
import time
from typing import Any


def ask(questions: str, kind: str, **details: Any) -> Any:
    """Wait for the answer. The folder goes when the step ends."""
    stem = os.path.join(questions, f"{time.monotonic_ns():020}-{os.getpid()}")
    with open(stem, "w", encoding="utf-8") as file:
        json.dump({"kind": kind, **details}, file)
    os.rename(stem, f"{stem}.question")
    while not os.path.exists(f"{stem}.answer"):
        if not os.path.isdir(questions):
            os._exit(1)
        time.sleep(0.01)
    with open(f"{stem}.answer", encoding="utf-8") as file:
        return json.load(file)

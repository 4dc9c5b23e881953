"""Writes calls into modules, one for each removed name, and runs those in an interpreter."""

import json
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
RECORD = HERE / "answers.json"
FIRST_CALL_LINE = 6


def module_name(dotted):
    return "calls_" + dotted.replace(".", "_")


def write_module(folder, dotted, calls):
    """One call a line, from FIRST_CALL_LINE on."""
    owner = dotted.rpartition(".")[0] or dotted
    lines = [
        "import sys" if owner == "builtins" else f"import {owner}",
        "from values import real, definite, spectrum, columns, shifted, imaginary, factors",
        "from values import yes, no, two, nothing",
        "",
        "CALLS = [",
        *(f"    lambda: {call}," for call in calls),
        "]\n",
    ]
    path = folder / f"{module_name(dotted)}.py"
    path.write_text("\n".join(lines))
    return path


def ask(python, folder, dotted_names, *options):
    command = [python, "-B", HERE / "ask_calls.py", folder, *map(module_name, dotted_names), *options]
    found = json.loads(subprocess.check_output(command, cwd=folder))
    return {dotted: found[module_name(dotted)] for dotted in dotted_names if module_name(dotted) in found}

"""Prints, as JSON, the results of the functions in some modules: ask_calls.py FOLDER MODULE... [--strict]

A module lists its functions in CALLS. One that throws has only an "error".
So has one that warns of a deprecation, under --strict.
"""

import importlib
import json
import sys
import warnings

from values import describe

# LAPACK may give a vector either sign.
SIGNLESS = ("symeig", "qr")


def answer(call, signless, is_strict):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = describe(call(), signless)
        except Exception as error:
            return {"error": repr(error)}
    deprecations = [str(warning.message) for warning in caught if "deprecat" in repr(warning.message).lower()]
    return {"error": deprecations[0]} if deprecations and is_strict else result


if __name__ == "__main__":
    is_strict = "--strict" in sys.argv
    folder, names = sys.argv[1], [name for name in sys.argv[2:] if name != "--strict"]
    sys.path.insert(0, folder)
    found = {}
    for name in names:
        try:
            calls = importlib.import_module(name).CALLS
        except ImportError:  # this interpreter lacks the library
            continue
        found[name] = [answer(call, name.endswith(SIGNLESS), is_strict) for call in calls]
    print(json.dumps(found))

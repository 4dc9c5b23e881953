"""Generates calls of removed Python functions, and records what old interpreters answer.

    python tools/record_successors.py py27/bin/python torch-1.0.1/bin/python ... torch-1.10.2/bin/python

The record is tests/old_torch/successors/answers.json; test_successors.py holds the migrated calls to it.
It was made with Python 2.7, and with Python 3.7, NumPy 1.19 and torch 1.0.1, 1.4.0, 1.7.1 and 1.10.2.
A call that no interpreter takes is left out. Where they differ, each answer is kept.
"""

import argparse
import itertools
import json
import random
import runpy
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from thc2aten.fixers.python.removed import call_rows

FOLDER = Path(__file__).resolve().parents[1] / "tests/old_torch/successors"
PROGRAMS = runpy.run_path(str(FOLDER / "programs.py"))
CALLS_PER_NAME = 16
OMITTED = ""


class Space(NamedTuple):
    """What to try for each parameter, in the order of the old signature, and what to take of the result."""

    arguments: list[list[str]]
    takes: tuple[str, ...] = ("",)


FLAG = [OMITTED, "True", "False", "yes", "no"]
DIMENSIONS = ["1", "2", "3", "two"]
SQUARE = ["definite(3, 3)", "columns(definite(3, 3))", "definite(3, 3).float()", "definite(1, 1)"]
BATCH = ["definite(3, 3, 3)", "columns(definite(2, 1, 3, 3))", "imaginary(definite(3, 3))"]
OBLONG = ["real(4, 2)", "columns(real(2, 4))", "real(2, 4, 3).float()"]
SIGNALS = ["real(2, 3, 4)", "columns(real(2, 2, 3, 5))", "shifted(real(3, 2, 6)).float()"]
PAIRS = ["real(2, 3, 4, 2)", "columns(real(2, 3, 3, 2))", "shifted(real(2, 2, 3, 4, 2)).float()"]
SPECTRA = ["spectrum(2, 3)", "columns(spectrum(4, 3))", "shifted(spectrum(2, 2, 3)).float()"]
ARRAYS = ["real(3, 2).float().numpy()", "real(2, 3).float().numpy().T", "[3, 1, 2]", "real(1).numpy()"]
SYSTEMS = [
    ["real(3, 3)", "real(3, 1)", "columns(real(3, 2))", "real(3, 3, 3)", "real(2, 1, 3, 2)"],
    ["definite(3, 3)", "definite(3, 3, 3)", "columns(definite(1, 3, 3))", "definite(3, 3, 3, 3)"],
]
SPACES = {
    "torch.solve": Space(SYSTEMS, ("[0]", ".solution")),
    "torch.gesv": Space(SYSTEMS, ("[0]",)),
    "torch.symeig": Space([SQUARE + BATCH, FLAG, FLAG], ("", "[0]", ".eigenvalues")),
    "torch.eig": Space([[*SQUARE, "real(4, 4)", "imaginary(real(3, 3))"], FLAG], ("[0]", ".eigenvalues")),
    "torch.potrf": Space([SQUARE, FLAG]),
    "torch.cholesky": Space([SQUARE + BATCH[:2], FLAG]),
    "torch.potri": Space([SQUARE, FLAG]),
    "torch.btrifact": Space([["real(2, 3, 3)", "columns(real(1, 4, 4))", "real(3, 2, 2).float()"]]),
    "torch.btriunpack": Space([["factors()[0]", "columns(factors()[0])"], ["factors()[1]"], FLAG[:2]]),
    "torch.qr": Space([SQUARE + OBLONG, FLAG], ("", "[0]", ".R")),
    "torch.matrix_rank": Space(
        [["real(3, 1).mm(real(1, 3))", "real(1).expand(3, 3)", "definite(2, 2)"], FLAG]
    ),
    "torch.rfft": Space([SIGNALS, DIMENSIONS, FLAG, FLAG]),
    "torch.irfft": Space([SPECTRA, DIMENSIONS, FLAG, FLAG, [OMITTED, "()", "nothing", "(10,)", "[3, 11]"]]),
    "torch.fft": Space([PAIRS, DIMENSIONS, FLAG]),
    "torch.ifft": Space([PAIRS, DIMENSIONS, FLAG]),
    "numpy.asscalar": Space([["real(1).numpy()", "real(1, 1).float().numpy() > 0"]]),
    "numpy.asfarray": Space([[*ARRAYS, "2"]]),
    "numpy.msort": Space([ARRAYS]),
    "numpy.in1d": Space([[*ARRAYS[:3], "2"], ["[2, 3]", "real(2).float().numpy()"], FLAG[:3], FLAG[:4]]),
    "numpy.fromstring": Space(
        [
            ["b'abcdefgh'", "'abcdefgh'", "'\\xe9\\xe9\\xe9\\xe9'", "b''"],
            ["'uint8'", "numpy.int16"],
            [OMITTED, "2"],
            [OMITTED, "''"],
        ]
    ),
    "cgi.escape": Space([["'<\\x22&\\x27>'"], [*FLAG, "None"]]),
}
# Renames, and calls that have no row, with each of their parameters.
WRITTEN = {
    "torch.linspace": ["torch.linspace(0, 1)", "torch.linspace(0, end=2, dtype=torch.float64)"],
    "torch.logspace": ["torch.logspace(0, 1)"],
    "torch.stft": ["torch.stft(real(2, 16), 4)", "torch.stft(real(16), 8, 2, center=False, onesided=False)"],
    "torch._utils._accumulate": [
        "list(torch._utils._accumulate([1, 2, 3]))",
        "list(torch._utils._accumulate(iterable=[]))",
        "list(torch._utils._accumulate([2, 3], pow))",
        "list(torch._utils._accumulate([2, 3], fn=pow))",
    ],
    "numpy.alltrue": [
        "numpy.alltrue([[1, 0], [1, 1]], axis=0, keepdims=True)",
        "int(numpy.alltrue([[1, 0]]))",
    ],
    "numpy.sometrue": ["numpy.sometrue([[1, 0], [0, 0]], 1)", "int(numpy.sometrue([[1, 0]]))"],
    "numpy.product": [
        "numpy.product([[1, 2], [3, 4]], 0, 'float32', initial=2)",
        "int(numpy.product((2, 3)))",
    ],
    "numpy.cumproduct": [
        "numpy.cumproduct([[1, 2], [3, 4]])",
        "numpy.cumproduct([[1, 2]], axis=1, dtype=float)",
    ],
    "numpy.round_": ["numpy.round_([0.25, 1.5], decimals=1)"],
    "base64.encodestring": ["base64.encodestring(s=b'ab').decode() == 'YWI=\\n'"],
    "base64.decodestring": ["list(bytearray(base64.decodestring(s=b'YWI=')))"],
    "itertools.imap": ["list(itertools.imap(pow, [2, 3], [2]))", "list(itertools.imap(None, [2, 3], [2]))"],
    "itertools.ifilter": ["list(itertools.ifilter(None, [0, 3]))"],
    "itertools.ifilterfalse": ["list(itertools.ifilterfalse(None, [0, 3]))"],
    "itertools.izip": ["list(itertools.izip([0, 3], 'abc'))"],
    "itertools.izip_longest": ["list(itertools.izip_longest([0], 'ab', fillvalue=1))"],
    "urllib.quote": ["urllib.quote('a b/c')", "urllib.quote('a b/c', safe='')", "urllib.quote(s='a b')"],
    "urllib.unquote": ["urllib.unquote('a%20b')", "urllib.unquote(s='a%20b')"],
    "urllib.urlencode": ["urllib.urlencode(query=[('a', [1, 2])], doseq=1)"],
    "builtins.reduce": ["reduce(pow, [2, 3])", "reduce(pow, [], 5)"],
    "builtins.long": ["str(long(2.7))", "str(long('ff', base=16))"],
    "builtins.xrange": ["list(xrange(5, 0, -2))"],
    "builtins.unichr": ["ord(unichr(233))"],
}


def spelled(dotted: str, arguments: tuple[str, ...], take: str, by_name_from: int) -> str:
    """The call, with keywords from one place on, and in any case after a parameter that is left out."""
    parameters = list(call_rows.table()[dotted][0].parameters)
    written = []
    for place, argument in enumerate(arguments):
        if argument == OMITTED:
            by_name_from = min(by_name_from, place)
        elif place >= by_name_from:
            written.append(f"{parameters[place]}={argument}")
        else:
            written.append(argument)
    return f"{dotted}({', '.join(written)}){take}"


def generated(dotted: str, space: Space) -> Iterator[tuple[str, set[object]]]:
    """Calls in a fixed random order, each with the choices that it tries, alone and in pairs."""
    chance = random.Random(dotted)
    choices = list(itertools.product(*space.arguments, space.takes))
    chance.shuffle(choices)
    for choice in choices[:400]:
        *arguments, take = choice
        call = spelled(dotted, tuple(arguments), take, chance.randint(0, len(arguments) + 1))
        yield call, {*enumerate(choice), *itertools.combinations(enumerate(choice), 2)}


def varied(tries: dict[str, set[object]], answered: list[str]) -> list[str]:
    """A few calls that between them try the most."""
    kept: list[str] = []
    tried: set[object] = set()
    while len(kept) < min(CALLS_PER_NAME, len(answered)):
        call = max((call for call in answered if call not in kept), key=lambda call: len(tries[call] - tried))
        kept.append(call)
        tried |= tries[call]
    return sorted(kept)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pythons", nargs="+", type=Path, help="old interpreters")
    parser.add_argument(
        "--all", action="store_true", help="keep every call: a wider check, too large to commit"
    )
    options = parser.parse_args()
    tries = {dotted: dict(generated(dotted, space)) for dotted, space in SPACES.items()}
    tries |= {dotted: {call: set() for call in calls} for dotted, calls in WRITTEN.items()}
    answers: dict[str, dict[str, list[Any]]] = {dotted: {} for dotted in tries}
    with tempfile.TemporaryDirectory() as folder:
        for dotted, calls in tries.items():
            PROGRAMS["write_module"](Path(folder), dotted, calls)
        for python in options.pythons:
            for dotted, results in PROGRAMS["ask"](python.absolute(), folder, list(tries)).items():
                for call, result in zip(tries[dotted], results, strict=True):
                    is_error = isinstance(result, dict) and "error" in result
                    if not is_error and result not in answers[dotted].setdefault(call, []):
                        answers[dotted][call].append(result)
    lines = []
    for dotted, answered in answers.items():
        for call in answered if options.all else varied(tries[dotted], list(answered)):
            lines.append(json.dumps([dotted, call, *answered[call]], separators=(",", ":")))
    PROGRAMS["RECORD"].write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()

"""Help and wrong calls. Some releases of typer and click fail at these when they are installed together."""

import pytest


@pytest.mark.parametrize("command", ["migrate", "verify", "doctor", "rules", "explain"])
def test_help(command, thc2aten):
    done = thc2aten(command, "--help")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("Usage: ")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["migrate", "--bogus"], "No such option"),
        (["migrate"], "Missing argument"),
        (["explain"], "Missing argument"),
        (["migrate", ".", "--format", "yaml"], "Invalid value for '--format'"),
        (["migrate", ".", "--jobs", "0"], "Invalid value for '--jobs'"),
    ],
)
def test_a_wrong_call_is_explained(arguments, words, thc2aten):
    done = thc2aten(*arguments)
    assert done.returncode == 2
    assert words in done.stderr and "Traceback" not in done.stderr

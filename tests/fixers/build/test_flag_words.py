import pytest

from thc2aten.fixers.build import flags


def mended(mend, line, *arguments):
    words = line.replace("?", flags.UNKNOWN).split()
    verdict = mend(words, *arguments)
    if verdict is None or not verdict.changes:
        return verdict and "reported"
    kept = filter(None, (verdict.changes.get(index, word) for index, word in enumerate(words)))
    return " ".join(kept).replace(flags.UNKNOWN, "?")


@pytest.mark.parametrize(
    ("mend", "line", "result"),
    [
        (flags.mend_standards, "-Xcompiler -std=c++14 -g --std c++11 /std:c++17 -Xcompiler=-std=c++0x", "-g"),
        (flags.mend_standards, "-std=c++20 -std=c11 -std=c++?", None),
        (flags.mend_abi, "-D _GLIBCXX_USE_CXX11_ABI=0 -g -D_GLIBCXX_USE_CXX11_ABI=1", "-g"),
        (flags.mend_abi, "-D_GLIBCXX_USE_CXX11_ABI=?", None),
    ],
)
def test_other_flags(mend, line, result):
    assert mended(mend, line) == result

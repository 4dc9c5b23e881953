"""The constructs of Python 2 that show in a file's text, and that Python 3 refuses.

Giving every file to Python's parser would add a fifth to a run. So off the operator's path, `python-syntax`
is about the files that have one of these in their code, and the same patterns over the raw text are its gate.
"""

import re

from thc2aten.project import Source

# Each starts with plain text, which is searched for much faster, and none reaches into a comment.
_SIGNS = {
    "print x": re.compile(r"""print(?<![\w.]print)(?:[ \t]+[^\s(=#]|["'])"""),
    "cuda(async=True)": re.compile(r"async(?<!\wasync)\b(?![ \t]+(?:def|for|with)\b)"),
    "except E, e:": re.compile(r"except[ \t(][\w.(), ]+, *\w+ *:"),
    "raise E, text": re.compile(r"raise [\w.]+ *,"),
    "exec code": re.compile(r"""exec(?<![\w.]exec) +[\w"']"""),
    "chmod(path, 0755)": re.compile(r", *0[0-7]+\)"),
    "MODE = 0755": re.compile(r"= 0[0-7]+\b(?!\.)"),
    "10L": re.compile(r"L(?<=[0-9]L)\b"),
    "text + `x`": re.compile(r"`(?<=[=+%] `)"),
    "a <> b": re.compile(r"<>"),
    "lambda (a, b): a": re.compile(r"lambda \("),
    "a tab that indents": re.compile(r"\t(?<=[\n ]\t)[ \t]*[^\s#]"),
}


def may_show_in(source: Source) -> bool:
    return any(map(source.may_match, _SIGNS.values()))


def show_in(source: Source) -> bool:
    return any(sign.search(source.module.mask) for sign in _SIGNS.values())

"""Opens every gate, so that no rule can rule a file out by its text."""

from contextlib import ExitStack, contextmanager
from unittest import mock

from thc2aten.project import Text
from thc2aten.syntax.cpp import words_of


class EveryWord(set):
    """Claims to hold any word that it is asked about. Going through it gives the real ones."""

    def __contains__(self, word):
        return True

    def isdisjoint(self, words):
        return not any(True for _ in words)


def every_word(text):
    if "every_word" not in vars(text):
        text.every_word = EveryWord(words_of(text.text))
    return text.every_word


@contextmanager
def opened():
    with ExitStack() as stack:
        stack.enter_context(mock.patch.object(Text, "words", property(every_word)))
        for gate in ("may_name", "may_contain", "may_match"):
            stack.enter_context(mock.patch.object(Text, gate, lambda *_: True))
        yield

"""Every limit on reading and following build files. Below them, the work is linear in what is followed."""

from collections.abc import Iterator
from contextlib import contextmanager

# Past these, a build is refused.
MAX_NESTING = 100  # of blocks, branches, brackets, variables, includes and calls
MAX_GOALS = 1000  # of one Makefile, not counting those that an earlier goal makes
MAX_WORDS = 1_000_000  # that one build file comes to, with all its goals and all that it includes and calls
MAX_WORDS_IN_PROJECT = 3 * MAX_WORDS  # once these are spent, each further file gets a hundredth of its limit
WORDS_FOR_A_FILE = 20  # what looking for a file counts as

# Past these, a word or a folder is unknown, and the build is still followed.
MAX_ALTERNATIVES = 64  # that one word or one `cd` may stand for
MAX_WORD_LENGTH = 4096


class NotUnderstood(Exception):
    def __init__(self, offset: int, reason: str) -> None:
        super().__init__(reason)
        self.offset = offset


class PastLimit(NotUnderstood):
    """Nothing that was learnt of the build so far may be used."""


def too_deep(offset: int = 0) -> PastLimit:
    return PastLimit(offset, f"it nests deeper than the limit of {MAX_NESTING}")


class Budget:
    """Counts the work of following one build file, and ends it at the limits."""

    def __init__(self, words: int = MAX_WORDS) -> None:
        self.limit = words
        self.spent = 0
        self._depth = 0

    def spend(self, words: int) -> None:
        self.spent += words
        if self.spent > self.limit:
            raise PastLimit(0, f"its commands come to more than the limit of {self.limit:,} words")

    @contextmanager
    def nested(self) -> Iterator[None]:
        if self._depth >= MAX_NESTING:
            raise too_deep()
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

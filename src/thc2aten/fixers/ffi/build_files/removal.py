"""The changes that are planned for the build files."""

from thc2aten.syntax.build.model import Statement, Word


class Removal:
    def __init__(self, gone: set[Statement]) -> None:
        self.gone = gone
        self.words: dict[Word, str] = {}  # the new text of each, in the statements that stay

    def make_idle(self, statement: Statement) -> None:
        """Leaves `true` in the place of a statement that cannot just go."""
        self.gone.discard(statement)
        self.words[Word(statement, statement.start, statement.end, statement.text)] = "true"

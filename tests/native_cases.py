"""One CUDA file, and what a run makes of it."""

from trees import migrate, plan, read, repository, write

THC = "#include <THC/THC.h>\n"


def fixes(tmp_path, rule, text, name="a.cu"):
    """The kind of fix that each finding of a rule has."""
    return [each.fix for each in plan(write(tmp_path, {name: text + "\n"})).findings if each.rule == rule]


def migrated(tmp_path, text):
    migrate(repository(tmp_path, {"a.cu": THC + text + "\n"}))
    return read(tmp_path)["a.cu"].decode()

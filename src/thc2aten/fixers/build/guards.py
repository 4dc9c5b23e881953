"""To be deleted: ask project/builds/toolkit_guards."""
# ruff: noqa: F401

from thc2aten.project.builds.toolkit_guards import is_tested_for, may_be_for_others, reach, tests

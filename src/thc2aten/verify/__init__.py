"""Builds and imports a project's extensions on a copy, with no GPU."""

from thc2aten.verify.report import TextReport, render_text, to_json
from thc2aten.verify.run import verify
from thc2aten.verify.verdict import Problem, Verdict

__all__ = ["Problem", "TextReport", "Verdict", "render_text", "to_json", "verify"]

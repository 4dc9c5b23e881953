import io
from dataclasses import replace
from pathlib import Path

from thc2aten.verify import Problem, TextReport, Verdict, render_text


def test_text_from_the_project_stays_text():
    problem = Problem("\x1b[2J[bold]x\n::error::y", Path("/p/::warning::a.cu"), 3)
    text = render_text([Verdict("op", Path("/p/setup.py"), "build-failed", problems=(problem,))])
    assert "\x1b" not in text
    assert "[bold]x\\n::error::y" in text


def test_a_verdict_is_printed_at_once_and_again_only_with_news():
    stream = io.StringIO()
    report, early = TextReport(stream), Verdict("op", Path("/p/setup.py"), "ok", notes=("shared",))
    report.show(early)
    assert stream.getvalue() == "ok   op: builds and imports (/p/setup.py)\n  note: shared\n"
    report.show(replace(early, name="other"))
    report.close([replace(early, never_called=("f",)), replace(early, name="other")])
    text = stream.getvalue()
    assert [text.count(part) for part in ("shared", "ok   other", "ok   op", "never called")] == [1, 1, 2, 1]

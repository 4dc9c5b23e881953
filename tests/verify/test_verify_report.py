from pathlib import Path

from thc2aten.verify import Problem, Verdict, render_text


def test_text_from_the_project_stays_text():
    problem = Problem("\x1b[2J[bold]x\n::error::y", Path("/p/::warning::a.cu"), 3)
    text = render_text([Verdict("op", Path("/p/setup.py"), "build-failed", problems=(problem,))])
    assert "\x1b" not in text
    assert "[bold]x\\n::error::y" in text

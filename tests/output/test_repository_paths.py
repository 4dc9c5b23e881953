"""GitHub reads the paths of annotations and of SARIF from the top of the repository."""

from trees import LEGACY, inside, plan, write

from thc2aten.output import formats


def test_a_run_in_a_subfolder(tmp_path):
    write(tmp_path, {"lib/op.cpp": LEGACY, ".git/HEAD": ""})
    result = plan(tmp_path / "lib")
    with inside(tmp_path / "lib"):
        [annotation] = formats.github_lines(result.findings)
        [run] = formats.as_sarif(result.findings, [], result.rules)["runs"]
        [finding] = formats.as_json(result.findings, [])["findings"]
    assert "file=lib/op.cpp," in annotation
    assert run["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "lib/op.cpp"
    assert finding["path"] == "op.cpp"

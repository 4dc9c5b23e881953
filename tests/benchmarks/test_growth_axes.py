"""The made-up projects of the growth benchmark give the rules work, and none of them hangs a run."""

import pytest
from trees import plan, write

from benchmarks.growth_axes import AXES, extension


@pytest.mark.parametrize("axis", AXES)
def test_an_axis_is_migrated(axis, tmp_path):
    generate, size = AXES[axis]
    bare = plan(write(tmp_path / "bare", extension()), from_torch="1.0")
    result = plan(write(tmp_path / "grown", generate(size // 4)), from_torch="1.0")
    assert not result.skipped
    assert len(result.findings) > len(bare.findings)

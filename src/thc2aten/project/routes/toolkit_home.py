"""Fast R-CNN's much-copied build script needs CUDAHOME unless PATH leads into the toolkit."""

import os
import shutil
from pathlib import Path

from thc2aten.project.project import Project
from thc2aten.project.routes.gpu_variables import has_string
from thc2aten.project.routes.steps import Step

_NAME = "CUDAHOME"
_USUAL_HOME = "/usr/local/cuda"


def with_toolkit_home(project: Project, step: Step) -> Step:
    scripts = project.sources(file for file in step.files if file.suffix == ".py" and project.holds(file))
    if any(script.may_name(_NAME) and has_string(script, _NAME) for script in scripts) and (home := _home()):
        return step._replace(variables=((_NAME, home), *step.variables))
    return step


def _home() -> str | None:
    """None where the script finds a toolkit by itself, and where there is none to find."""
    nvcc = shutil.which("nvcc")
    if _NAME in os.environ or (nvcc and _is_toolkit(Path(nvcc).parent.parent)):
        return None
    known = (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), _USUAL_HOME)
    return next((home for home in known if home and _is_toolkit(Path(home))), None)


def _is_toolkit(folder: Path) -> bool:
    return all(os.path.exists(folder / part) for part in ("bin/nvcc", "include", "lib64"))

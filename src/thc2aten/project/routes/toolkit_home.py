"""Some scripts that compile kernels without torch have to be told where the toolkit is."""

import os
import shutil
from pathlib import Path

from thc2aten.project.project import Project
from thc2aten.project.routes.steps import Step
from thc2aten.project.wording import strings_in

_OF_FAST_RCNN = "CUDAHOME"  # its much-copied script does without, if PATH leads into the toolkit
_USUAL_NAME = "CUDA_HOME"
_USUAL_HOME = "/usr/local/cuda"


def with_toolkit_home(project: Project, step: Step) -> Step:
    scripts = list(project.sources(f for f in step.files if f.suffix == ".py" and project.holds(f)))
    for name in (_OF_FAST_RCNN,) if step.scripts else (_OF_FAST_RCNN, _USUAL_NAME):
        if any(script.may_name(name) and name in strings_in(script) for script in scripts):
            if name not in os.environ and (home := _home(name)):
                step = step._replace(variables=((name, home), *step.variables))
    return step


def _home(name: str) -> str | None:
    """None where the script finds a toolkit by itself, and where there is none to find."""
    nvcc = shutil.which("nvcc")
    if nvcc and _is_toolkit(home := Path(nvcc).parent.parent):
        return None if name == _OF_FAST_RCNN else str(home)
    known = (os.environ.get(_USUAL_NAME), os.environ.get("CUDA_PATH"), _USUAL_HOME)
    return next((each for each in known if each and _is_toolkit(Path(each))), None)


def _is_toolkit(folder: Path) -> bool:
    return all(os.path.exists(folder / part) for part in ("bin/nvcc", "include", "lib64"))

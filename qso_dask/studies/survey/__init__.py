"""The main job: each model's evidence for each curve."""

from qso_dask.study import Study

STUDY = Study(__name__, commands=("run.run",), functions=("extend.add_models",))

"""Bayesian model comparison for every light curve in a quasar survey."""

from qso_dask.study import lazy_names

__version__ = "0.2.0"

__all__, __getattr__, __dir__ = lazy_names(
    __name__,
    {
        "errors": "InputError",
        "curves.curve": "LightCurve",
        "models.model": "Model",
        "models.parameters": "Parameter",
        "models.parts": "Process Term Oscillator",
        "models.priors": "Priors load_priors",
        "models.families": "Flat NormalAboutMedian Rayleigh Normal LogNormal Uniform LogUniform "
        "AsinhUniform",
        "models.likelihood": "log_likelihood",
        "inference.posterior": "Posterior",
        "inference.single": "evidence infer predict power_spectrum structure_function",
        "runs.results": "open_results",
        "analysis.run": "Run",
    },
    lambda study: study.commands + study.functions,
)

"""From results to tables, trends, figures and the report. docs/analysis.md is the manual.

Names load on first use, as the package's own do.
"""

from qso_dask import _loader

_EXPORTS = {
    "run": ["Run"],
    "confidence": ["confidence_table", "class_table"],
    "odds": ["bayes_factor", "best_model", "model_probabilities"],
    "parameters": ["ou_parameters", "period_parameters", "ou_summary", "period_summary"],
    "trends": ["preference_trends", "side_checks"],
    "questions": ["photometry_table", "oscillator_table"],
    "goodness": ["goodness_of_fit"],
    "confusion": ["confusion_table"],
    "study": ["study_table", "save_tables"],
    "catalogue": ["object_catalogue", "write_catalogue"],
    "simulate": ["simulate_curve"],
    "figures.one_object": ["plot_object"],
    "figures.paper": ["paper_figure", "save_figures"],
    "figures.style": ["save_figure"],
    "periodicity": ["periodicity_tables"],
    "figures.periodicity": ["periodicity_figures"],
    "compare": ["compare_runs"],
    "report": ["write_report"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = list(_HOMES)
__getattr__ = _loader(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__

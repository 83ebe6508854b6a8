"""From results to tables, trends, figures and the report. docs/analysis.md is the manual."""

from qso_dask.study import lazy_names

__all__, __getattr__, __dir__ = lazy_names(
    __name__,
    {
        "run": "Run",
        "table": "Table",
        "confidence": "confidence_table class_table",
        "odds": "bayes_factor best_model model_probabilities",
        "parameters": "ou_parameters period_parameters ou_summary period_summary",
        "trends": "preference_trends side_checks",
        "goodness": "goodness_of_fit",
        "study": "study_table save_tables",
        "catalogue": "object_catalogue write_catalogue",
        "simulate": "simulate_curve",
        "figures.one_object": "plot_object",
        "figures.paper": "paper_figure save_figures",
        "figures.style": "save_figure",
        "compare": "compare_runs",
        "report": "write_report",
    },
    lambda study: study.analyses,
)

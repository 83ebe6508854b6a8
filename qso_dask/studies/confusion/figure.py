"""The confusion matrix as a figure."""

import numpy as np

from qso_dask.analysis.figures import style
from qso_dask.analysis.figures.style import VERMILION, Captioned, literal
from qso_dask.analysis.run import Run
from qso_dask.errors import InputError
from qso_dask.studies.confusion.table import confusion_table, with_truth


def matrix(run: Run) -> Captioned:
    table = confusion_table(with_truth(run).results)
    wins = table.frame[table.frame["curves"] > 0].filter(regex="^best_")
    if wins.empty:
        raise InputError("No simulated curve has all its evidences yet")
    shares = 100 * wins.to_numpy() / wins.to_numpy().sum(axis=1, keepdims=True)
    fitted = [name.removeprefix("best_") for name in wins.columns]
    cell = min(0.36, (style.PAGE - 1.6) / len(fitted))
    figure = style.new_figure(max(style.COLUMN, 1.6 + cell * len(fitted)), 1.5 + cell * len(wins))
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=100)
    for row, column in zip(*np.nonzero(shares >= 0.5), strict=True):
        share = shares[row, column]
        look = {"color": "white" if share > 55 else "black", "size": min(7, 32 * cell)}
        axes.text(column, row, f"{share:.0f}", look, ha="center", va="center", in_layout=False)
    for row, name in enumerate(wins.index):
        if name in fitted:
            x, y = fitted.index(name) + np.array([-1, 1, 1, -1]) / 2, np.array([-1, -1, 1, 1]) / 2
            axes.fill(x, row + y, fill=False, edgecolor=VERMILION, linewidth=1, clip_on=False)
    axes.set_xticks(range(len(fitted)), [literal(n, 24) for n in fitted], rotation=90, size=7)
    axes.set_yticks(range(len(wins)), [literal(name, 24) for name in wins.index], size=7)
    axes.tick_params(length=0)
    axes.set(xlabel="best model", ylabel="true model")
    caption = (
        f"{table.title}: the percentage of each true model's curves on which each model is best. "
        "The outlined cells are the right answers."
    )
    return Captioned(figure, caption)

"""From a curve, a model and priors to an evidence and weighted samples; and what those predict."""

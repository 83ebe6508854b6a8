"""From a curve, a model and priors to an evidence."""

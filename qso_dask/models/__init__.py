"""The models, their priors, likelihoods and simulation."""

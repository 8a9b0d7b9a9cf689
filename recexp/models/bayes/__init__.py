"""BayesMF and its Gibbs sampler."""

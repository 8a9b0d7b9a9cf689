"""Models with latent factors."""

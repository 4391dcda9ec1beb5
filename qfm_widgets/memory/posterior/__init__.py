"""The hierarchical model's likelihood, priors and samplers."""

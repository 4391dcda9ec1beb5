"""The continuous model: drift, diffusion and growth along one pseudotime trajectory."""

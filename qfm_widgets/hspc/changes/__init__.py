"""Which rates changed under a perturbation."""

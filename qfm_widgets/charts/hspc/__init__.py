"""Figures of flow models and trajectories."""

"""The posterior of the rates, and what it predicts."""

"""The default method: Markov chains over time-scaled trees, and one tree that sums up their draws."""

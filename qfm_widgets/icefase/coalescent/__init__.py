"""The default method: a coalescent model of who joins whom, and when, fitted to draws of the tree."""

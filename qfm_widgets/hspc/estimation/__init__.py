"""From counts to rates: error models, least squares and uncertainty."""

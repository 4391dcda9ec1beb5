"""What comes with the barcodes: per-cell columns, filters, rates and priors."""

"""The forms in which barcodes come, and what comes with them: per-cell columns, filters, rates and priors."""

"""Memory of gene expression, from a lineage tree whose cells were each measured once."""

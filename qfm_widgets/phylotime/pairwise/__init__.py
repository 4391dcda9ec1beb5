"""The paper's method: a time for each pair of cells, joined into a tree."""

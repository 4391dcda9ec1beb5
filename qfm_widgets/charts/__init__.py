"""Result in, Altair panel out: one module an analysis, and the theme that they share."""

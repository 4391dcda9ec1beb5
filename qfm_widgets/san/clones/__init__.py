"""Clones whose cells were counted under a microscope, with no founders and no sequencing."""

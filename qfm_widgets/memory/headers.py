"""What people and trackers call the columns."""

VALUE_HEADERS = ("value", "level", "intensity", "luminescence", "signal", "y")
PAIR_HEADERS = ("pair", "pair id", "pair number")
PARENT_HEADERS = ("parent", "parent id", "mother", "mother id", "parent track id")
CELL_HEADERS = ("cell", "cell id", "id", "track id", "label", "track")
LINK_HEADERS = ("spot source id", "spot target id")  # of TrackMate's table of edges

"""One module a source of published data: its pinned files as `SOURCE`, and a `load` function."""

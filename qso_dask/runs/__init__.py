"""A run on disk: its folder, the layout of its results, the journal, and resuming."""

"""Light curves: readers, cleaning, the catalogue and the Zarr store."""

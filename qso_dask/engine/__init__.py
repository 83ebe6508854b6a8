"""Jobs, mapped as a dask bag on a cluster, and their progress."""

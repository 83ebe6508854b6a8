"""From files, archives and frames in memory to tables whose columns have no meaning yet."""

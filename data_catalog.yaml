# Sources that `qso-dask run` knows by name.

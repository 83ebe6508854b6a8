"""A light curve, its cleaning and its store. The folders here lead from files to that store."""

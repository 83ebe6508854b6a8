"""From a table to rows of time, magnitude and error, by its format or its columns' names."""

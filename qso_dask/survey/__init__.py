"""The bag of tasks, the results store, clusters and progress."""

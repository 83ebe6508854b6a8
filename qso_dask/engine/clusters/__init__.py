"""Where partitions run: this machine, SLURM, or a scheduler that is already up."""

# Which SLURM jobs a run asks for. Copy this, fit it to your site, and try it:
#   qso-dask cluster check slurm.yaml
#   qso-dask run stripe82 --out runs/s82 --cluster slurm.yaml
# docs/clusters.md describes every option.
slurm:
  # queue: normal             # the partition; without it, the site's default
  # account: my-project
  cores: 8                    # of one job, which runs a worker on each
  memory: 8GiB                # of one job; allow 1GiB a core
  walltime: "01:00:00"        # in quotes; a job that reaches it is replaced, so short is fine
  jobs: 4                     # at most this many at a time

  # interface: ib0            # the network between the compute nodes and this host
  # scheduler_options:
  #   interface: eth0         # its name on this host, if that differs

  # job_script_prologue:      # shell lines that run before the workers start
  #   - module load python/3.14
  # job_extra_directives: ["--qos=normal"]
  # job_directives_skip: ["--mem"]    # for sites that refuse a directive

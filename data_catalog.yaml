# Sources that `qso-dask run` knows by name. `--catalog FILE` adds your own, in this format;
# docs/catalog.md describes it. The surveys' file formats are in qso_dask/curves/formats/formats.yaml.
sources:
  demo:
    description: 200 simulated curves with known true models, at a cadence like Stripe 82's
    simulated: true
    priors: demo

  stripe82:
    description: All 9,258 spectroscopic quasars of SDSS Stripe 82
    credit: MacLeod et al. 2010, 2012; Ivezić et al. 2007
    curves: {url: "https://faculty.washington.edu/ivezic/macleod/qso_dr7/QSO_S82.tar.gz"}
    objects: {url: "https://faculty.washington.edu/ivezic/macleod/qso_dr7/DB_QSO_S82.dat.gz"}
    count: 9258
    options: {format: s82_macleod, band: g}
    priors: stripe82

  ivezic2007:
    description: The sample of Andrae et al. 2013, Stripe 82 variables with a redshift from 0.08 up
    credit: Ivezić et al. 2007
    curves: {url: "https://faculty.washington.edu/ivezic/sdss/catalogs/AllLCs.tar.gz"}
    objects: {url: "https://faculty.washington.edu/ivezic/sdss/catalogs/stripe82candidateVar_v1.1.dat.gz"}
    select: [{column: zQSO, min: 0.08}]
    count: 6304  # the paper's; it has not been compared with the files
    count_tolerance: 63
    options: {format: s82_ivezic, band: g, time_range: [51000, 54500]}
    priors: stripe82

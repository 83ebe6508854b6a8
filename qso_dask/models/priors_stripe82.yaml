# The file learned_priors.yaml of
#   qso-dask run stripe82 --priors learn --out RUN
# and for several bands, the cores that --band g,r,i learns, twice as wide to allow for other bands.
parameters:
  mean: {family: flat}
  scatter:
    family: heavy_lognormal
    log10_mean: -0.9
    log10_sd: 0.18
    tails:
    - {log10_mean: -1.3, log10_sd: 1.0, share: 0.03}
  sigma:
    family: heavy_lognormal
    log10_mean: -2.06
    log10_sd: 0.14
    tails:
    - {log10_mean: -2.0, log10_sd: 1.0, share: 0.03}
    - {log10_mean: -2.39, log10_sd: 0.43, share: 0.028}
  tau:
    family: heavy_lognormal
    log10_mean: 3.18
    log10_sd: 0.29
    tails:
    - {log10_mean: 2.0, log10_sd: 1.2, share: 0.03}
    - {log10_mean: 3.35, log10_sd: 0.73, share: 0.028}
  tau_lag2: {family: lognormal, log10_mean: 0.0, log10_sd: 1.2}
  theta: {family: uniform, low: -1.0, high: 1.0}
  arch: {family: uniform, low: 0.0, high: 1.0}
  garch: {family: uniform, low: 0.0, high: 1.0}
  gamma:
    family: heavy_lognormal
    log10_mean: -1.35
    log10_sd: 0.18
    tails:
    - {log10_mean: -1.0, log10_sd: 1.0, share: 0.03}
  alpha: {family: uniform, low: 0.5, high: 2.0}
  beta: {family: uniform, low: -1.0, high: 1.0}
  amplitude: {family: rayleigh, scale: 0.19}
  period: {family: uniform, low: 1.0, high: 10000.0}
  error_scale:
    family: heavy_lognormal
    log10_mean: 0.01
    log10_sd: 0.05
    tails:
    - {log10_mean: 0.0, log10_sd: 0.4, share: 0.03}
  jitter:
    family: heavy_lognormal
    log10_mean: -2.24
    log10_sd: 0.29
    tails:
    - {log10_mean: -2.0, log10_sd: 1.0, share: 0.03}
  outlier_fraction: {family: loguniform, low: 0.001, high: 0.2}
  outlier_scatter: {family: lognormal, log10_mean: -0.7, log10_sd: 0.8}
  damping: {family: lognormal, log10_mean: 0.4, log10_sd: 0.5}
  sigma_ratio: {family: lognormal, log10_mean: 0.0, log10_sd: 0.7}
  rms: {family: lognormal, log10_mean: -1.02, log10_sd: 0.7}
  coherence: {family: lognormal, log10_mean: 2.7, log10_sd: 0.5}
  slope: {family: uniform, low: 0.5, high: 3.5}
models:
  sinusoid_logp:
    period: {family: loguniform, low: 1.0, high: 10000.0}
  sinusoid_periodogram:
    period: {family: periodogram, low: 1.0, high: 10000.0}
  sinusoid_noise:
    scatter:
      family: heavy_lognormal
      log10_mean: -1.19
      log10_sd: 0.19
      tails:
      - {log10_mean: -1.3, log10_sd: 1.0, share: 0.03}
  wiener:
    sigma:
      family: heavy_lognormal
      log10_mean: -2.04
      log10_sd: 0.15
      tails:
      - {log10_mean: -2.0, log10_sd: 1.0, share: 0.03}
  car2_fixed:
    scatter:
      family: heavy_lognormal
      log10_mean: -0.95
      log10_sd: 0.17
      tails:
      - {log10_mean: -1.3, log10_sd: 1.0, share: 0.03}
  car2_equal:
    sigma:
      family: heavy_lognormal
      log10_mean: -1.34
      log10_sd: 0.18
      tails:
      - {log10_mean: -2.0, log10_sd: 1.0, share: 0.03}
    tau:
      family: heavy_lognormal
      log10_mean: 1.01
      log10_sd: 0.18
      tails:
      - {log10_mean: 2.0, log10_sd: 1.2, share: 0.03}
  stable_symmetric:
    gamma:
      family: heavy_lognormal
      log10_mean: -1.23
      log10_sd: 0.13
      tails:
      - {log10_mean: -1.0, log10_sd: 1.0, share: 0.03}
  stable:
    gamma:
      family: heavy_lognormal
      log10_mean: -1.23
      log10_sd: 0.13
      tails:
      - {log10_mean: -1.0, log10_sd: 1.0, share: 0.03}
  constant_arch:
    scatter:
      family: heavy_lognormal
      log10_mean: -0.82
      log10_sd: 0.2
      tails:
      - {log10_mean: -1.3, log10_sd: 1.0, share: 0.03}
  sinusoid_arch:
    scatter:
      family: heavy_lognormal
      log10_mean: -1.05
      log10_sd: 0.25
      tails:
      - {log10_mean: -1.3, log10_sd: 1.0, share: 0.03}
  sinusoid_wiener:
    sigma:
      family: heavy_lognormal
      log10_mean: -2.04
      log10_sd: 0.15
      tails:
      - {log10_mean: -2.0, log10_sd: 1.0, share: 0.03}
  sinusoid_ou_jitter:
    period: {family: loguniform_in_baseline, low: 1.0, high: 10000.0, min_cycles: 3.0}
  ou_qpo:
    period: {family: loguniform, low: 10.0, high: 3000.0}
  bands_ou: &bands
    own: {family: lognormal, log10_mean: -1.08, log10_sd: 0.3}
    gain: {family: lognormal, log10_mean: -0.11, log10_sd: 0.12}
  bands_disc: *bands
  bands_lag: *bands
  bands_echo: *bands

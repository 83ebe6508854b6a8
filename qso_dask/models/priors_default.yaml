parameters:
  mean: {family: normal_about_median, sd: 0.5}
  scatter: {family: lognormal, log10_mean: -0.95, log10_sd: 0.25}
  sigma: {family: lognormal, log10_mean: -2.0, log10_sd: 0.2}
  tau: {family: lognormal, log10_mean: 2.6, log10_sd: 0.5}
  tau_lag2: {family: lognormal, log10_mean: 0.0, log10_sd: 0.7}
  theta: {family: uniform, low: -1, high: 1}
  arch: {family: uniform, low: 0, high: 1}
  garch: {family: uniform, low: 0, high: 1}
  gamma: {family: lognormal, log10_mean: -1.3, log10_sd: 0.4}
  alpha: {family: uniform, low: 0.5, high: 2}
  beta: {family: uniform, low: -1, high: 1}
  amplitude: {family: rayleigh, scale: 0.15}
  period: {family: uniform, low: 1, high: 10000}
models:
  sinusoid_logp:
    period: {family: loguniform, low: 1, high: 10000}
  sinusoid_periodogram:
    period: {family: periodogram, low: 1, high: 10000}

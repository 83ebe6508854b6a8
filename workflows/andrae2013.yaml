# The values published by Andrae, Kim & Bailer-Jones (2013), for 6,304 quasars.
curves: 6304
# Tables 1 and 4: no decisive evidence against the model at 3, 5, 7 and 10 sigma; highest evidence.
table1:
  constant: [0, 0, 0, 0, 0]
  constant_noise: [59, 64, 73, 94, 4]
  sinusoid: [28, 37, 46, 58, 2]
  sinusoid_logp: [20, 23, 29, 39, 2]
  sinusoid_periodogram: [27, 30, 39, 50, 4]
  two_sinusoids: [33, 36, 45, 60, 7]
  sinusoid_noise: [467, 583, 721, 921, 149]
  wiener: [2205, 2724, 3230, 3949, 11]
  ou: [6023, 6069, 6093, 6131, 5047]
  car2_fixed: [0, 0, 0, 1, 0]
  car2_equal: [1, 2, 2, 3, 0]
  car2: [5, 5, 5, 5, 5]
  cauchy: [81, 108, 172, 361, 36]
  stable_symmetric: [0, 0, 0, 0, 0]
  stable: [0, 0, 0, 0, 0]
  carma11: [0, 0, 0, 0, 0]
  constant_arch: [236, 268, 306, 355, 69]
  sinusoid_arch: [923, 1208, 1529, 2096, 155]
  ou_arch: [1884, 2257, 2639, 3183, 219]
  ou_garch: [3542, 3912, 4285, 4751, 536]
  carma11_garch: [1533, 2041, 2593, 3486, 58]
# Decisive evidence against the class at 3, 5, 7 and 10 sigma; highest evidence.
table2:
  deterministic: [5811, 5708, 5565, 5353, 171]
  stochastic: [29, 17, 15, 9, 6133]
# No decisive evidence against the model at 3 sigma; highest evidence.
table3:
  ou: [6281, 6274]
  ou_x2: [39, 26]
  ou_x3: [39, 3]
  ou_x4: [37, 0]
  ou_x5: [38, 0]
  ou_x6: [37, 0]
  ou_x7: [37, 0]
  ou_x8: [37, 0]
  ou_x9: [37, 1]
table4:
  constant: [0, 0, 0, 0, 0]
  constant_noise: [58, 63, 73, 97, 3]
  sinusoid: [30, 36, 47, 62, 2]
  sinusoid_logp: [20, 23, 28, 39, 2]
  sinusoid_periodogram: [26, 31, 38, 50, 4]
  two_sinusoids: [33, 37, 48, 62, 8]
  sinusoid_noise: [467, 584, 722, 940, 146]
  wiener: [2251, 2869, 3438, 4225, 6]
  ou: [6033, 6082, 6109, 6139, 3462]
  car2_fixed: [0, 0, 0, 1, 0]
  car2_equal: [1, 2, 2, 3, 0]
  car2: [5, 5, 5, 5, 5]
  cauchy: [77, 102, 154, 336, 36]
  stable_symmetric: [0, 0, 0, 0, 0]
  stable: [0, 0, 0, 0, 0]
  carma11: [0, 0, 0, 0, 0]
  constant_arch: [236, 282, 321, 379, 64]
  sinusoid_arch: [902, 1212, 1549, 2138, 155]
  ou_arch: [2005, 2427, 2884, 3492, 199]
  ou_garch: [3669, 4140, 4527, 4948, 450]
  carma11_garch: [1575, 2131, 2799, 3723, 49]
  sinusoid_wiener: [11, 12, 12, 12, 7]
  sinusoid_ou: [6028, 6070, 6105, 6144, 1706]
# Eqs. 12 to 14.
ou:
  log10 mu: -1.37 ± 0.34
  log10 sigma_rest: -1.83 ± 0.15
  log10 tau_rest: 2.27 ± 0.33
# Figures 9 and 10, and Eqs. 15 and 16.
trends:
  redshift: negative, 2.4 sigma
  n_epochs: negative, 5.2 sigma
  median_mag, sliced: -0.1420 ± 0.0061
  g-r, sliced: -0.070 ± 0.033

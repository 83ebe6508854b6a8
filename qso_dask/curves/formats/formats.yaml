# What each survey's files mean. docs/catalog.md describes the keys.
# The first format that a table fits, by `recognise` and `unless`, is used.
formats:
  # With --format plain, no survey is recognised.
  plain: {}

  s82_macleod:
    label: SDSS Stripe 82 quasars (MacLeod et al. 2012)
    columns: [mjd_u, u, err_u, mjd_g, g, err_g, mjd_r, r, err_r, mjd_i, i, err_i, mjd_z, z, err_z,
              ra, dec]
    id_pattern: '\d+'
    first_row: '(?=.*\b5[1-4]\d{3}\.)(-?[\d.]+ ){16}-?[\d.]+'
    bands:
      u: {time: mjd_u, mag: u, error: err_u}
      g: {time: mjd_g, mag: g, error: err_g}
      r: {time: mjd_r, mag: r, error: err_r}
      i: {time: mjd_i, mag: i, error: err_i}
      z: {time: mjd_z, mag: z, error: err_z}
    time_system: MJD
    time_range: [51000, 54500]
    carry_columns: false
    objects:
      id: dbID
      redshift: redshift
      columns: [dbID, ra, dec, SDR5ID, M_i, M_i_corrected, redshift, log_M_BH, log_L_bol,
                u, g, r, i, z, A_u]
      missing: [0, -1]
      about:
        SDR5ID: {description: Number in the SDSS DR5 quasar catalogue (not unique)}
        M_i: {description: Absolute magnitude in i, units: mag}
        M_i_corrected: {description: Corrected absolute magnitude in i, units: mag}
        log_M_BH: {description: log10 of the black hole's mass in solar masses}
        log_L_bol: {description: log10 of the bolometric luminosity in erg/s}
        u: {description: SDSS u magnitude, units: mag}
        g: {description: SDSS g magnitude, units: mag}
        r: {description: SDSS r magnitude, units: mag}
        i: {description: SDSS i magnitude, units: mag}
        z: {description: SDSS z magnitude, units: mag}
        A_u: {description: Galactic extinction in u, units: mag}

  s82_ivezic:
    label: SDSS Stripe 82 variables (Ivezić et al. 2007)
    columns: [mjd, band, mag, error]
    first_row: '5[1-4]\d{3}\.\d{6} [ugriz] -?\d+\.\d{3} -?\d+\.\d{3}'
    id_pattern: 'LC_(\d+)'
    objects:
      id: ID
      redshift: zQSO
      missing: [-9.9]
      about:
        r: {description: SDSS r magnitude, units: mag}
        ug: {description: Colour u - g, units: mag}
        gr: {description: Colour g - r, units: mag}
        ri: {description: Colour r - i, units: mag}
        iz: {description: Colour i - z, units: mag}
        MiQSO: {description: Absolute magnitude in i, units: mag}

  ztf_irsa:
    label: ZTF light curves from IRSA
    recognise: [oid, mag, magerr, catflags, filtercode]
    id: oid
    band: filtercode
    band_names: {zg: g, zr: r, zi: i}
    ids_per_band: true
    flags: [{column: catflags}]
    match_radius: 1.5

  ztf_dr:
    label: ZTF data release
    recognise: [objectid, filterid, hmjd, mag, magerr, catflags]
    id: objectid
    time: hmjd
    band: filterid
    band_names: {"1": g, "2": r, "3": i}
    ids_per_band: true
    flags: [{column: catflags}]
    match_radius: 1.5

  ztf_forced:
    label: ZTF forced photometry
    recognise: [jd, forcediffimflux, forcediffimfluxunc, zpdiff]
    time: jd
    flux: forcediffimflux
    error: forcediffimfluxunc
    zero_point: zpdiff
    difference: [forcediffimflux, forcediffimfluxap]
    reference_mag: nearestrefmag
    reference_valid: [{column: dnearestrefsrc, max: 1.0}]
    band_names: {ZTF_g: g, ZTF_r: r, ZTF_i: i}
    flags:
      - {column: procstatus, optional: true}
      - {column: infobitssci, max: 33554431, optional: true}
      - {column: scisigpix, max: 25, optional: true}
      - {column: sciinpseeing, max: 4, optional: true}
    carry_columns: false

  # An alert's magnitude is that of the absolute difference from the reference image. The totals
  # follow ALeRCE (alercebroker/pipeline, correction_step): a reference source within 1.4, and the
  # error that leaves out the reference's own, which is common to all epochs.
  alerce:
    label: ZTF alerts from ALeRCE
    recognise: [[mag, mag_corr], [isdiffpos, e_mag_corr_ext, candid]]
    unless: [magpsf]
    measures:
      - mag: mag_corr
        error: e_mag_corr_ext
        flags: &corrected
          - {column: distnr, below: 1.4, optional: true}
          - {column: corrected, good: ["true", "True", "TRUE", t, "1", "1.0"], optional: true}
      - {mag: mag}
    difference: [mag, magap, magapbig]
    <<: &ztf_alert
      band_names: {"1": g, "2": r, "3": i, "1.0": g, "2.0": r, "3.0": i}
      sign: isdiffpos
      reference_mag: magnr
      reference_valid: [{column: distnr, min: 0, below: 1.4, optional: true}]
      one_row_a_time: true

  ztf_alerts:
    label: ZTF alerts
    recognise: [[magpsf, magpsf_corr], [sigmapsf, sigmapsf_corr_ext, isdiffpos, candid]]
    measures:
      - {mag: magpsf_corr, error: sigmapsf_corr_ext, flags: *corrected}
      - {mag: magpsf, error: sigmapsf}
    difference: [magpsf, magap, magapbig]
    flags: [{column: "d:tag", good: [valid], optional: true}]
    <<: *ztf_alert

  antares:
    label: Alerts from ANTARES
    recognise: [ant_mjd, ant_passband, [ant_mag, ant_mag_corrected]]
    time: ant_mjd
    band: ant_passband
    measures:
      - {mag: ant_mag_corrected, error: ant_magerr_corrected}
      - {mag: ant_mag, error: ant_magerr}
    difference: [ant_mag, ztf_magpsf]
    sign: ztf_isdiffpos
    reference_mag: ztf_magnr
    reference_valid: [{column: ztf_distnr, min: 0, below: 1.4, optional: true}]
    one_row_a_time: true

  # In Rubin's alerts and DiaSource tables, psfFlux is a difference and scienceFlux the total. In
  # the forced tables of its data releases, psfFlux is the total (lsst/sdm_schemas).
  # Each alert repeats the forced photometry of earlier ones, and so do its detections.
  rubin_alerts:
    label: Rubin alerts
    recognise: [diaObject.diaObjectId, [prvDiaForcedSources.scienceFlux, prvDiaSources.scienceFlux]]
    id: diaObject.diaObjectId
    ra: diaObject.ra
    dec: diaObject.dec
    time: prvDiaForcedSources.midpointMjdTai
    carry_columns: false
    <<: &rubin_dia
      time_system: MJD (TAI)
      zero_point: 31.4
      one_row_a_time: true
      measures: [{flux: scienceFlux}, {mag: scienceMag}]
      difference: [psfFlux, psfMag, apFlux, trailFlux, psfDiffFlux]
      flags:
        - {column: timeWithdrawnMjdTai, optional: true}
        - {column: forced_PsfFlux_flag, optional: true}
        - &failed_fit {column: psfFlux_flag, optional: true}
        - &saturated {column: pixelFlags_saturatedCenter, optional: true}
        - &cosmic_ray {column: pixelFlags_crCenter, optional: true}
        - &edge {column: pixelFlags_edge, optional: true}
        - &bad_pixel {column: pixelFlags_bad, optional: true}

  rubin_forced: &rubin_forced
    label: Rubin forced photometry
    recognise:
      - [psfFlux, psfMag, psfDiffFlux]
      - [psfDiffFlux, invalidPsfFlag, diff_PixelFlags_nodataCenter, forcedSourceId,
         forcedSourceOnDiaObjectId, objectForcedSource.midpointMjdTai,
         diaObjectForcedSource.midpointMjdTai]
    time_system: MJD (TAI)
    zero_point: 31.4
    one_row_a_time: true
    measures:
      - {flux: scienceFlux}
      - {flux: psfFlux, flags: [*failed_fit]}
      - {mag: psfMag, flags: [*failed_fit]}
      - flux: psfDiffFlux
        flags:
          - {column: psfDiffFlux_flag, optional: true}
          - {column: diff_PixelFlags_nodataCenter, optional: true}
    difference: [psfDiffFlux]
    flags: [{column: invalidPsfFlag, optional: true}, *saturated, *cosmic_ray, *edge, *bad_pixel]

  # The forced tables have no times, and take them from the table of visits.
  rubin_forced_visits:
    <<: *rubin_forced
    recognise: [[psfFlux, psfMag], expMidptMJD]
    unless: [diaSourceId, midpointMjdTai, scienceFlux, scienceMag]

  rubin_dia:
    label: Rubin difference-image sources
    recognise:
      - [psfFlux, psfMag, scienceFlux, scienceMag]
      - [midpointMjdTai, diaObjectId, diaSourceId, expMidptMJD]
    id: diaObjectId
    ask: >-
      It has no scienceFlux, and in Rubin's DiaSource table psfFlux and psfMag are of the difference
      from a template. Fetch it again with scienceFlux and scienceFluxErr. Only if it comes from
      ForcedSource or ForcedSourceOnDiaObject, where psfFlux is the total, give --format
      rubin_forced.
    <<: *rubin_dia

  crts:
    label: CRTS
    recognise: [MasterID, Mag, Magerr, MJD]
    id: MasterID
    <<: &crts
      flags: [{column: Blend, optional: true}]
      match_radius: 3.0

  crts_batch:
    label: CRTS, from a search for many positions
    recognise: [InputID, ID, Mag, Magerr, MJD]
    id: ID
    <<: *crts

  asassn:
    label: ASAS-SN Sky Patrol
    recognise: [HJD, Camera, Limit, mag, mag_err, Filter]
    missing: [99.99]

  asassn_v2:
    label: ASAS-SN Sky Patrol 2
    recognise: [JD, Mag, Limit, FWHM, Quality]
    time_system: HMJD
    missing: [99.99, 99.999]
    flags: [{column: Quality, good: [G]}]

  # uJy has the sign that `m` only hints at, and more digits than `dm`.
  atlas:
    label: ATLAS forced photometry
    recognise: [MJD, m, dm, uJy, duJy, F]
    flux: uJy
    error: duJy
    zero_point: 23.9
    band: F
    # The cleaning recipe of the forced-photometry server's FAQ.
    flags:
      - {column: err, optional: true}
      - {column: duJy, below: 10000}
      - {column: x, above: 100, below: 10460, optional: true}
      - {column: y, above: 100, below: 10460, optional: true}
      - {column: maj, above: 1.6, below: 5, optional: true}
      - {column: min, above: 1.6, below: 5, optional: true}
      - {column: apfit, above: -1, below: -0.1, optional: true}
      - {column: mag5sig, above: 17, optional: true}
      - {column: Sky, above: 17, optional: true}
    max_negative: 0.05

  gaia:
    label: Gaia DR3 epoch photometry
    recognise: [g_transit_time, g_transit_flux, g_transit_flux_error]
    bands:
      G:
        time: g_transit_time
        flux: g_transit_flux
        error: g_transit_flux_error
        zero_point: 25.6873668671
        flags: [{column: variability_flag_g_reject, optional: true}]
      BP:
        time: bp_obs_time
        flux: bp_flux
        error: bp_flux_error
        zero_point: 25.3385422158
        flags:
          - {column: variability_flag_bp_reject, optional: true}
          - {column: photometry_flag_bp_reject, optional: true}
      RP:
        time: rp_obs_time
        flux: rp_flux
        error: rp_flux_error
        zero_point: 24.7478955012
        flags:
          - {column: variability_flag_rp_reject, optional: true}
          - {column: photometry_flag_rp_reject, optional: true}
    flags: [{column: rejected_by_photometry, optional: true}]
    <<: &gaia {time_zero: 2455197.5, time_system: BMJD (TCB), carry_columns: false}

  gaia_by_band:
    label: Gaia epoch photometry, one row a band
    recognise: [band, time, flux, flux_error, rejected_by_variability]
    bands:
      G: {zero_point: 25.6873668671}
      BP: {zero_point: 25.3385422158}
      RP: {zero_point: 24.7478955012}
    flux: flux
    flags: [{column: rejected_by_variability}, {column: rejected_by_photometry, optional: true}]
    <<: *gaia

  # The bits are the default masks of lightkurve 2.6.
  kepler:
    label: Kepler or K2 light curve
    recognise: [TIME, SAP_FLUX, PDCSAP_FLUX, SAP_QUALITY]
    time_zero: 2454833
    zero_point: 25.1
    flags: [{column: SAP_QUALITY, bits: 1130799}]
    <<: &kepler
      time_system: BMJD (TDB)
      carry_columns: false
      ask: >-
        It has two fluxes: give --flux-column SAP_FLUX (raw, with the spacecraft's trends) or
        --flux-column PDCSAP_FLUX (detrended, which also removes slow variability).

  tess:
    label: TESS light curve
    recognise: [TIME, SAP_FLUX, PDCSAP_FLUX, QUALITY]
    time_zero: 2457000
    zero_point: 20.44
    flags: [{column: QUALITY, bits: 17087}]
    <<: *kepler

  macho:
    label: MACHO quasars (Geha et al. 2003)
    recognise: [Time, V, Verr, R, Rerr]
    bands:
      V: {mag: V, error: Verr}
      R: {mag: R, error: Rerr}
    time_zero: 2448623.5
    missing: [9.999]
    carry_columns: false
    objects: {id: MACHO ID, redshift: z}

  # Nothing in these two tells magnitude from flux, so they are used only with --format.
  ogle:
    label: OGLE
    columns: [hjd, mag, error]
    time_zero: 2450000

  agn_watch:
    label: AGN Watch
    columns: [jd, flux, error]
    time_zero: 2400000

# The usual names of columns, in lower case and without punctuation. Earlier names are preferred.
id: [objectid, objid, oid, diaobjectid, qsoid, quasarid, dbid, masterid, asassnid, targetid, curveid,
     lcid, curve, id, objectname, objname, object, obj, sourceid, srcid, name, targetname, target,
     sourcename, source, quasar, qso, agn]
time: [mjd, mjdobs, obsmjd, mjdutc, mjdtai, midpointmjdtai, expmidptmjd, hmjd, mhjd, bmjd, jd, obsjd,
       hjd, bjd, bjdtdb, juliandate, modifiedjuliandate, time, t, obstime, epoch, days, day, date,
       datetime, dateobs, timestamp]
mag: [mag, magnitude, mags, psfmag, m]
flux: [flux, fluxdensity, fluxcal, fnu, diffflux, fluxdiff, differenceflux]
log_flux: [logflux, log10flux, lgflux, logf, logfnu]
# An error column is named after its value with one of these before or after it, as in e_mag.
error_marks: [err, error, errs, errors, unc, uncert, uncertainty, sigma, sig, std, e, d]
# These do not say whose error they are.
error: [err, error, errs, errors, sigma, unc, uncertainty, sig, e]
band: [band, filter, passband, bandpass, filt, flt, filtercode, filtername, bandname, photfilter,
       filterid, bandid, fid]
band_labels: [u, g, r, i, z, y, w, c, o, U, B, V, R, I, Z, Y, J, H, K, Ks, G, BP, RP, W1, W2, FUV, NUV]
zero_point: [zp, zeropoint, zpt]
# A row in which one of these is not 0 is dropped.
bad: [catflags, bad, isbad, rejected, reject]
upper_limit: [upperlimit, isupperlimit, islimit, uplim, ul, nondetection, lmag]
# These may mean good or bad, so the user is asked.
flag: [flag, flags, quality, qualityflag, qualityflags, qflag, qual, photflag]
ra: [ra, objra, radeg, raj2000, objectra]
dec: [dec, decl, objdec, decdeg, dedeg, dej2000, decj2000, objectdec]
redshift: [redshift, zspec, specz, zqso, z]
# Columns that tell neither objects nor bands apart.
incidental: [telescope, tel, observatory, instrument, inst, camera, cam, site, observer, survey, origin,
             reference, ref, note, notes, comment, comments, remark, remarks, exptime, exposure, exp, n,
             nobs, nexp, night, season, year, month, utdate, field, ccd, ccdid, chip, detector, quarter,
             sector, seeing, fwhm, airmass, sky, snr, weather]

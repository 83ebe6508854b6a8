"""What is known of a photometric band from its name."""

WAVELENGTHS = {
    **{"u": 3551.0, "g": 4686.0, "r": 6166.0, "i": 7480.0, "z": 8932.0, "y": 9710.0},
    **{"U": 3650.0, "B": 4450.0, "V": 5510.0, "R": 6580.0, "I": 8060.0},
    **{"J": 12350.0, "H": 16620.0, "K": 21590.0, "zg": 4747.0, "zr": 6366.0, "zi": 7829.0},
}
"""Effective wavelengths in Angstrom. The letters ugriz have those of SDSS."""

"""Scans of frequency, for the narrow modes of sinusoids and oscillators."""

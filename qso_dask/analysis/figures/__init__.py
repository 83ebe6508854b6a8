"""Figures fit to print. They are plain matplotlib Figures, made without pyplot."""

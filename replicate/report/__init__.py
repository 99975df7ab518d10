"""Findings as words, plots, a page and CSV files."""

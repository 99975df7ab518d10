"""Plots, the HTML report and the notebook summary."""

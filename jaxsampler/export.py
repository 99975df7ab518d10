"""The imputations as one long table, in the layouts that other programs read."""

from .outputs.export import long_table

__all__ = ["long_table"]

"""From a checked table of sites to its replicated populations."""

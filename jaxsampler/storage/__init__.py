"""Files: saved fits, and the formats of other programs."""

"""What leaves the process: saved fits, exports for other programs, and the report."""

"""What a run says: its posterior, and design-based analyses of its imputations."""

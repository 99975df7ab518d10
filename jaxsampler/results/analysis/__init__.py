"""Design-based estimates, and pooling them over imputations."""

"""What the sites and their replicated populations show."""

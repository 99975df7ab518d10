"""What the draws say: summaries, predictions and labelled arrays."""

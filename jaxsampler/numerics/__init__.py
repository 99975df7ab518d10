"""Random draws, special functions and products that stay exact in float32 and in the tails."""

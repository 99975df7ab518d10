"""Array formulas that everything above shares: division, margins of error, gamma draws."""

"""What every layer shares: types, layouts, chip limits, errors, locations and options."""

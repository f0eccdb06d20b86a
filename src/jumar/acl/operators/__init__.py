"""aclnn operators, built-in and custom, and their two-phase call."""

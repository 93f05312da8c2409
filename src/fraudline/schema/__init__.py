"""Column roles and types: inference, overrides, checking a row, tokenising card numbers."""

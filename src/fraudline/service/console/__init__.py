"""The analyst's console: its people, its index of the log, and its pages."""

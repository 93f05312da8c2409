"""Imputers, scalers and selectors."""

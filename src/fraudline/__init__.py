"""Fraud detection from a table of past transactions."""

"""Shapley values, reasons in words, and their stability."""

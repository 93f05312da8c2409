"""Samplers that rebalance the training rows."""

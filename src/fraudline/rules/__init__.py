"""Rules: SQL conditions over a transaction, its history features and its score."""

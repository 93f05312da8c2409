"""The stored models: what is known of each, and which one decides."""

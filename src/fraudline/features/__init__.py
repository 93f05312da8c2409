"""Row features, entity history, and the one kernel that computes it."""

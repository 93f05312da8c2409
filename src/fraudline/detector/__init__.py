"""Train, calibrate, set the policy, score, decide, save and load."""

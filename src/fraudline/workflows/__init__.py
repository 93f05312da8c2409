"""Jobs built on detectors."""

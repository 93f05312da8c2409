"""Every network and the one training loop: the only place that imports torch."""

"""Reading and writing files: the only place that knows about formats."""

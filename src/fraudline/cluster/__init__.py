"""Training and scoring in pieces: on Spark, or through temporary files on one machine."""

"""One adapter for each harness."""

"""The ways to read one session: around a seq, in outline, as the model saw it, and for faults."""

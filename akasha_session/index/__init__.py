"""Turn the events of changed logs into segments in the store, and take them out again."""

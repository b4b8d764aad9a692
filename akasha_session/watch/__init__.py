"""Pure watchers: loop detectors and the density window."""

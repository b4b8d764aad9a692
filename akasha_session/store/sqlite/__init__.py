"""The default store: an SQLite file with FTS5, and files beside it, in the data directory."""

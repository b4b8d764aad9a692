"""Find, decode, check and write session logs."""

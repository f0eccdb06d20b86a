"""`jumar fix`: finds the syncs that a program lacks or does not need, and edits its source."""

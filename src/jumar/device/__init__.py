"""The cards: their memory, streams, events and graphs, and the order of the work on them."""

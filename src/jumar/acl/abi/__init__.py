"""The C interface: its signature table, status codes and handles, and the toolkit that is built from them."""

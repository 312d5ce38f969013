"""Results as plain data, and what follows from them."""

"""Networks with memory, for recorded signals."""

"""What a model keeps of its training data, and how other data differ from that."""

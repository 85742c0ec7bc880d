"""What a prediction rests on, and where it is in doubt."""

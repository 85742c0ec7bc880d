"""What a run gives back: the table, the estimate and the summary."""

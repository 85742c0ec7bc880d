"""What each column is: ids, ends, labels or attributes."""

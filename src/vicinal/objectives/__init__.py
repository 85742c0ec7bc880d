"""What differs by kind of label: a file for each."""

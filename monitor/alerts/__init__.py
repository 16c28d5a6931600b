"""What fires, and who is told."""

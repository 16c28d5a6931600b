"""What goes beyond the metrics: how sure they are, what they will be, why they fell, and what to do."""

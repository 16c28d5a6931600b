"""What is summed, and the figures that the sums give."""

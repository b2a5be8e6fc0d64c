"""What other controls would have done to runs that have already happened."""

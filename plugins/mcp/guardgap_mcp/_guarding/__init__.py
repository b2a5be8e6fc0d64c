"""What stands in the middle: the gates, the conversations, and what is known of the tools."""

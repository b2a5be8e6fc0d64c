"""A sweep: many independent runs and their summary, in one folder."""

"""What a sweep found, in shapes that the terminal and the report can show for any kind of run."""

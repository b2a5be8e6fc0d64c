"""The office in which samples run: its tools, its data sets, and simulated models' scripts."""

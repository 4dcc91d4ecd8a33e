"""Every guess about what a CSV file means. docs/reference/data.md states the rules."""

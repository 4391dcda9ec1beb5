"""What to try next: other graphs, and further sampling days."""

"""What is kept for a tenant as a whole: its budgets and its tokens."""

"""What XML's names mean to a query."""

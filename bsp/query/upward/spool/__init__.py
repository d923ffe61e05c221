"""What a query keeps on disk until its rows are decided."""

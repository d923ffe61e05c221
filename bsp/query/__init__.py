"""Run a query's tables: one cached kernel interprets them, so a new query needs no compiler."""

"""Write trees."""

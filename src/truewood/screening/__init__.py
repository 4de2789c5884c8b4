"""Look through a table for what would make a score a lie."""

"""Models of which items a user will take. X is users × items, 1 where the user has the item."""

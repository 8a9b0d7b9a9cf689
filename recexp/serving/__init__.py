"""A fitted model's answers in the user's own ids. Models call this, so it takes any object with their methods."""

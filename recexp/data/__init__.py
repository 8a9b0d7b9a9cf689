"""Reading, cleaning, generating and splitting ratings."""

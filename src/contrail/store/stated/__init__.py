"""What users state themselves. No event holds it, so a rebuild keeps it."""

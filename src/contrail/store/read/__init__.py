"""Read the derived graph and its history."""

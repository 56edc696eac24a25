"""Tools that run a project of the user's, and keep files of their own while they do."""

"""One module per command. `contrail.cli` finds each by its file name and imports only the one that runs."""

"""One module for each source of `contrail scan`, with a function `command`. It is found by its file's name."""

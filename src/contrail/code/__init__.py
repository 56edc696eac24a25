"""Work out, without running anything, which tasks a file defines and which SQL they run."""

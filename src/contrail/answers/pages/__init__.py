"""What the web app shows beside the four answers. Each reads a bounded part of the store."""

"""The events as they came. Everything else in the store is derived from them, or stated by users."""

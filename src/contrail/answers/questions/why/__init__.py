"""Why a dataset is wrong or stale. `answer` puts the reply together from what `walk` finds."""

"""SQL as tokens: lexing, splitting and walking. Nothing here needs sqlglot."""

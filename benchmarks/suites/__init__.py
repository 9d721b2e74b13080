"""A suite has `LIBRARIES`, `names()`, `run(names, options)` and `summarize(results, options)`."""

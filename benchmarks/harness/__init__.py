"""Worker processes, interleaved rounds, the agreement check and the reports."""

"""Coverage-guided fuzzing of the file parsers, with atheris: `python -m tools.fuzz --help`."""

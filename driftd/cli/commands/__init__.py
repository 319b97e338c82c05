"""One command to a file. Its function is called `command`, and its docstring is its help."""

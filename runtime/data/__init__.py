"""What a command is given, read into examples: folders, tables, arrays, DataFrames."""

"""From what users bring to numbers: files, frames, the schema, and codes for the grower."""

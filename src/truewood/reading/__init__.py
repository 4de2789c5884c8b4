"""From a file, as people save them, to a table: first its *cells*, then their types."""

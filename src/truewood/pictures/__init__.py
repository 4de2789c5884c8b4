"""Plain data in, matplotlib figures and HTML pages out. Imported only when one is asked for."""

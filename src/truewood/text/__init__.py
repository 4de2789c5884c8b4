"""Read columns of text as the numbers, dates, booleans or labels that they spell.

A column gets one *format*, which must fit every value. It is a short string, which a model keeps
so that later files are read in the same way.
"""

"""Compiled code: everything that runs once per row or per node.

Kernels check nothing. The layers above validate what they pass in, and allocate every array.
"""

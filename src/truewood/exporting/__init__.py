"""Fitted estimators as ONNX graphs. Imported only when one is asked for."""

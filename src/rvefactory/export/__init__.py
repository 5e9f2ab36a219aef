"""Trained surrogates for other codes: an Abaqus UMAT, or ONNX."""

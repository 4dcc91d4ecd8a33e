"""The target ONNX, in standard operators and double precision."""

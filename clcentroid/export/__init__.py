"""Writing a trained model as ONNX, SQL or C, each from its one `Description`."""

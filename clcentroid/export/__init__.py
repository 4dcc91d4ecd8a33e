"""Writing a trained model as ONNX, SQL or C, each from the model's one description."""

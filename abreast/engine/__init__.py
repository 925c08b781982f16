"""The int8 engine on ONNX Runtime."""

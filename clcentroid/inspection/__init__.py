"""What a model says about itself and about rows: segments, reasons, drift and novelty."""

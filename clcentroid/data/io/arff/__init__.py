"""Reading Weka's ARFF format: `reader` is the way in."""

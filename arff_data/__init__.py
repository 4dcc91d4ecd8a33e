"""Small example data sets. README.md has their credits."""

"""The Weka package: `python -m tools.weka` builds it. docs/how-to/weka-package.md is its manual."""

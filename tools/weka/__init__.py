"""The Weka package: `python -m tools.weka` builds it. docs/weka-package.md is its manual."""

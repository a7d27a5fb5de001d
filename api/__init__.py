"""The functions and the estimator that `import hiergen` offers."""

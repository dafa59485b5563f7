"""The five steps on Dask: survey, fit, predict, decide and publish."""

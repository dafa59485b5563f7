"""The method run over a city in blocks, on Dask, with scratch files and a cache."""

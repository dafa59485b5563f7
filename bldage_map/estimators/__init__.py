"""Estimators, and how their models are pooled into one small, picklable classifier. Nothing here touches a raster."""

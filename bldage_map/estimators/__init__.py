"""Features and labels to a small, picklable classifier. Nothing here touches a raster."""

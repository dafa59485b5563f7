"""Where each band lies along the band axis."""

from bldage_map.imagery.landsat import BANDS

BAND_COUNT = len(BANDS)
BLUE = BANDS.index("blue")
GREEN = BANDS.index("green")
RED = BANDS.index("red")
NIR = BANDS.index("nir")
SWIR1 = BANDS.index("swir1")
SWIR2 = BANDS.index("swir2")

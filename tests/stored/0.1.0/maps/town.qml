<qgis version="3.28.0" styleCategories="Symbology" bldageRun="f13dc359587914eb7b16f836772b86ba">
  <pipe>
    <rasterrenderer type="paletted" band="1" opacity="1" alphaBand="-1">
      <colorPalette>
        <paletteEntry value="1" label="1945 or earlier" color="#440154" alpha="255" />
        <paletteEntry value="2" label="1946-1984" color="#32678c" alpha="255" />
        <paletteEntry value="3" label="1985-2004" color="#3fb673" alpha="255" />
        <paletteEntry value="4" label="2005-2020" color="#fde725" alpha="255" />
      </colorPalette>
    </rasterrenderer>
  </pipe>
</qgis>

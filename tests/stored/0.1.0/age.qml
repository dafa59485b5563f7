<qgis version="3.28.0" styleCategories="Symbology" bldageRun="9b8f05d29c5aabe1c547d42a52cf1a24">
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

<PAMDataset>
  <PAMRasterBand band="1">
    <GDALRasterAttributeTable tableType="thematic">
      <FieldDefn index="0">
        <Name>Value</Name>
        <Type>0</Type>
        <Usage>5</Usage>
      </FieldDefn>
      <FieldDefn index="1">
        <Name>Count</Name>
        <Type>1</Type>
        <Usage>1</Usage>
      </FieldDefn>
      <FieldDefn index="2">
        <Name>Class_name</Name>
        <Type>2</Type>
        <Usage>2</Usage>
      </FieldDefn>
      <FieldDefn index="3">
        <Name>Red</Name>
        <Type>0</Type>
        <Usage>6</Usage>
      </FieldDefn>
      <FieldDefn index="4">
        <Name>Green</Name>
        <Type>0</Type>
        <Usage>7</Usage>
      </FieldDefn>
      <FieldDefn index="5">
        <Name>Blue</Name>
        <Type>0</Type>
        <Usage>8</Usage>
      </FieldDefn>
      <Row index="0">
        <F>1</F>
        <F>286</F>
        <F>1945 or earlier</F>
        <F>68</F>
        <F>1</F>
        <F>84</F>
      </Row>
      <Row index="1">
        <F>2</F>
        <F>246</F>
        <F>1946-1984</F>
        <F>50</F>
        <F>103</F>
        <F>140</F>
      </Row>
      <Row index="2">
        <F>3</F>
        <F>244</F>
        <F>1985-2004</F>
        <F>63</F>
        <F>182</F>
        <F>115</F>
      </Row>
      <Row index="3">
        <F>4</F>
        <F>247</F>
        <F>2005-2020</F>
        <F>253</F>
        <F>231</F>
        <F>37</F>
      </Row>
    </GDALRasterAttributeTable>
  </PAMRasterBand>
</PAMDataset>

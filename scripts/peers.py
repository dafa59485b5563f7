"""The other libraries' side of the speed benchmarks. It runs in an environment of their own:

python -m venv peers && peers/bin/pip install sklearn-raster rioxarray lightgbm onnxmltools onnxruntime
"""

import sys
import time

import numpy as np


def onnx(model_path, rows_path):
    """Print onnxruntime's best seconds for the rows, on one thread."""
    import lightgbm
    import onnxruntime
    from onnxmltools import convert_lightgbm
    from onnxmltools.convert.common.data_types import FloatTensorType

    rows = np.load(rows_path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    types = [("x", FloatTensorType([None, rows.shape[1]]))]
    model = convert_lightgbm(lightgbm.Booster(model_file=model_path), initial_types=types, zipmap=False)
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        session.run(None, {"x": rows})
        seconds.append(time.perf_counter() - start)
    print(min(seconds))


def raw_band_forest(stack_path, shots_path, output):
    """sklearn-raster's usual job: 100 trees on the raw bands, from (row, col, class) shots to a GeoTIFF."""
    import rioxarray
    from sklearn.ensemble import RandomForestClassifier
    from sklearn_raster import FeatureArrayEstimator

    stack = rioxarray.open_rasterio(stack_path).load()
    rows, cols, classes = np.load(shots_path)
    model = FeatureArrayEstimator(RandomForestClassifier(100, random_state=0))
    model.fit(stack.values[:, rows, cols].T, classes)
    mapped = model.predict(stack.chunk({"y": 512, "x": 512}), nodata_input=0, nodata_output=0)
    mapped.compute().astype("uint8").drop_attrs().rio.write_crs(stack.rio.crs).rio.to_raster(output, compress="deflate")


if __name__ == "__main__":
    {"onnx": onnx, "forest": raw_band_forest}[sys.argv[1]](*sys.argv[2:])

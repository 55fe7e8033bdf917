"""Converts a model with ONNX Runtime's tool, and computes it in true float16.

ONNX Runtime's own CPU kernels would compute most of it in float32, so onnx's reference runs it.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from onnxruntime.transformers.onnx_model import OnnxModel


def error_in_float16(path: Path, kept: list[str], samples: list[dict[str, Any]]) -> float:
    """The relative L2 error of the first output."""
    model = OnnxModel(onnx.load(path))
    model.convert_float_to_float16(
        use_symbolic_shape_infer=False, keep_io_types=True, node_block_list=kept
    )
    model.topological_sort()
    with np.errstate(all="ignore"):
        right, narrow = (
            np.concatenate([evaluator.run(None, sample)[0].ravel() for sample in samples])  # type: ignore[index]
            for evaluator in (ReferenceEvaluator(str(path)), ReferenceEvaluator(model.model))
        )
    return float(np.linalg.norm(narrow.astype("f8") - right) / np.linalg.norm(right.astype("f8")))

"""Writes 200 chained Adds on 41 MB tensors, which make 8 GB of activations: make_chain.py FILE"""

import sys

import onnx
from onnx import TensorProto, helper

LENGTH = 200
SHAPE = [1, 10, 1024, 1000]

if __name__ == "__main__":
    nodes = [helper.make_node("Add", [f"t{i}", "t0"], [f"t{i + 1}"]) for i in range(LENGTH)]
    first, last = (
        helper.make_tensor_value_info(f"t{i}", TensorProto.FLOAT, SHAPE) for i in (0, LENGTH)
    )
    graph = helper.make_graph(nodes, "chain", [first], [last])
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), sys.argv[1])

"""Models that between them hold every Paddle operator that Layerwalk converts."""

import functools

import numpy as np
from paddle_models import Model, runtime

UNARY = """relu sigmoid tanh softsign silu swish mish relu6 hard_swish softplus selu gelu abs sign
floor ceil round square exp expm1 erf sin cos atan sinh cosh isnan_v2 isinf_v2 assign
logsigmoid tanh_shrink"""
BINARY = "add sub mul div pow min max mod"


def elementwise():
    m = Model()
    x, y = m.input("x", 2, 3, 4), m.input("y", 3, 4)
    unit = m.op("hard_sigmoid", x, slope=0.05, offset=0.4)
    for kind in UNARY.split():
        m.op(kind, x)
    for kind in ("reciprocal", "sqrt", "rsqrt", "log", "tan", "asin", "acos"):
        m.op(kind, unit)
    for kind in ("leaky_relu", "elu", "celu"):
        m.op(kind, x, alpha=0.3)
    for kind in ("thresholded_relu", "hard_shrink"):
        m.op(kind, x, threshold=0.3)
    m.op("softshrink", x, **{"lambda": 0.3})
    m.op("brelu", x, t_min=-0.2, t_max=0.4)
    m.op("stanh", x, scale_a=0.5, scale_b=2.0)
    m.op("softplus", x, beta=2.0)
    m.op("gelu", x, approximate=True)
    m.op("clip", x, min=-0.3, max=0.2)
    m.op(
        "clip",
        {"X": x, "Max": m.op("reduce_mean", unit, dim=[], reduce_all=True)},
        min=-0.3,
        max=9.0,
    )
    for mode, shape in (("all", [1]), ("channel", [3]), ("element", [1, 3, 4])):
        m.op("prelu", {"X": x, "Alpha": m.drawn(*shape)}, mode=mode)
    m.op("softmax", x, axis=1)
    m.op("log_softmax", x, axis=-1)
    for mode in ("upscale_in_train", "downgrade_in_infer"):
        m.op("dropout", x, "Out Mask", is_test=True, dropout_prob=0.2, dropout_implementation=mode)
    for kind in BINARY.split():
        m.op(f"elementwise_{kind}", {"X": unit, "Y": m.drawn(3, 4)})
    m.op("elementwise_sub", {"X": x, "Y": m.drawn(3)}, axis=1)
    m.op("elementwise_sub", {"X": y, "Y": x})
    m.op("sum", [x, unit, x])
    m.op("pow", x, factor=3.0)
    m.op("scale", x, scale=2.0, bias=3.0, bias_after_scale=False)
    m.op("scale", {"X": x, "ScaleTensor": m.input("factor", 1)}, bias=3.0)
    whole = m.op("cast", m.op("scale", x, scale=20.0), in_dtype=5, out_dtype=3)
    for scale, bias in ((1.0, 2.0), (3.0, 0.0), (3.0, 2.0)):
        m.op("scale", whole, scale=scale, bias=bias)
    three = m.weight([3], "int64")
    for kind in ("elementwise_floordiv", "elementwise_mod", "bitwise_and", "bitwise_xor"):
        m.op(kind, {"X": whole, "Y": three})
    m.op("bitwise_not", whole)
    for kind in ("equal", "not_equal", "less_than", "less_equal", "greater_than", "greater_equal"):
        a = m.op(kind, {"X": whole, "Y": three})
    b = m.op("less_than", {"X": x, "Y": y})
    for kind in ("logical_and", "logical_or", "logical_xor", "bitwise_or"):
        m.op(kind, {"X": a, "Y": b})
    m.op("logical_not", a)
    m.op("where", {"Condition": b, "X": x, "Y": unit})
    for kind in ("sum", "mean", "max", "min", "prod"):
        m.op(f"reduce_{kind}", x, dim=[-1, 0], keep_dim=kind == "max")
    m.op("reduce_any", b, dim=[1])
    m.op("reduce_all", b, dim=[0])
    m.op("logsumexp", x, axis=[1])
    m.op("p_norm", x, porder=2.0, axis=1, keepdim=True)
    m.op("arg_max", x, axis=1, dtype=2, keepdims=True)
    m.op("arg_min", x, axis=0, flatten=True, dtype=3)
    m.op("top_k_v2", x, "Out Indices", kept=2, k=2, axis=1, largest=False)
    m.op("argsort", x, "Out Indices", kept=2, axis=-1, descending=True)
    m.op("reduce_amax", x, dim=[1])
    m.op("reduce_amin", x, dim=[0, 2], keep_dim=True)
    m.op("atan2", {"X1": x, "X2": unit})
    m.op("cumsum", x, axis=1, exclusive=True, reverse=True)
    return m


def layers():
    m = Model()
    x, last = m.input("x", 2, 4, 9, 8), m.input("last", 1, 6, 7, 4)
    cube, line = m.input("cube", 1, 2, 4, 5, 6), m.input("line", 2, 3, 8)

    def conv(kind, source, *shape, **attributes):
        return m.op(kind, {"Input": source, "Filter": m.drawn(*shape)}, "Output", **attributes)

    conv("conv2d", x, 6, 2, 3, 2, groups=2, paddings=[0, 1, 2, 3], dilations=[2, 1])
    conv("conv2d", x, 3, 4, 3, 3, strides=[2, 2], padding_algorithm="SAME")
    conv("conv2d", last, 3, 4, 3, 3, paddings=[1, 1], padding_algorithm="VALID", data_format="NHWC")
    conv("depthwise_conv2d", x, 4, 1, 3, 3, groups=4, paddings=[1, 2])
    conv("conv2d_transpose", x, 4, 3, 3, 3, strides=[2, 2], paddings=[1, 0], output_padding=[1, 0])
    conv("depthwise_conv2d_transpose", x, 4, 1, 2, 2, groups=4, strides=[2, 2])
    conv("conv3d", cube, 3, 2, 2, 3, 2, paddings=[1, 0, 1], data_format="NCDHW")
    conv("conv3d_transpose", cube, 2, 3, 2, 2, 2, strides=[1, 2, 1])
    moved = {"Offset": m.drawn(2, 8, 8, 7), "Mask": m.drawn(2, 4, 8, 7)}
    m.op("deformable_conv", {"Input": x, "Filter": m.drawn(3, 4, 2, 2), **moved}, "Output")
    for kind in ("max", "avg"):
        window = {"pooling_type": kind, "ksize": [3, 3], "strides": [2, 2]}
        m.op("pool2d", x, paddings=[1, 1], ceil_mode=True, **window)
        m.op("pool2d", x, paddings=[1, 1], exclusive=False, **window)
        m.op("pool2d", last, padding_algorithm="SAME", data_format="NHWC", **window)
        m.op("pool2d", x, global_pooling=True, **window)
        m.op("pool2d", x, pooling_type=kind, ksize=[10, 2], strides=[2, 2])
        m.op("pool3d", cube, pooling_type=kind, ksize=[2, 2, 3], strides=[1, 2, 2])
    m.op("pool2d", x, pooling_type="avg", adaptive=True, ksize=[3, 2])
    m.op("max_pool2d_with_index", x, "Out Mask", adaptive=True, ksize=[3, 2])
    affine = {"Scale": m.drawn(4), "Bias": m.drawn(4)}
    stored = {**affine, "Mean": m.drawn(4), "Variance": m.drawn(4)}
    kept = {"MeanOut": stored["Mean"], "VarianceOut": stored["Variance"]}
    settings = {"is_test": True, "data_layout": "NHWC", "also": kept}
    m.op("batch_norm", {"X": last, **stored}, "Y SavedMean SavedVariance", **settings)
    m.op("instance_norm", {"X": x, **affine}, "Y SavedMean SavedVariance", epsilon=1e-3)
    m.op("group_norm", {"X": x, **affine}, "Y Mean Variance", groups=2, epsilon=1e-3)
    flat = {"X": x, "Scale": m.drawn(72), "Bias": m.drawn(72)}
    m.op("layer_norm", flat, "Y Mean Variance", begin_norm_axis=2, epsilon=1e-3)
    m.op("matmul_v2", {"X": x, "Y": m.drawn(5, 8)}, trans_y=True)
    m.op("matmul", {"X": line, "Y": m.drawn(3, 5)}, transpose_X=True, alpha=0.5)
    m.op("bmm", {"X": line, "Y": m.drawn(2, 8, 2)})
    m.op("mul", {"X": line, "Y": m.drawn(24, 2)})
    m.op("mul", {"X": line, "Y": m.drawn(8, 2)}, x_num_col_dims=2)
    pair = {"Operands": [line, line]}
    m.op("einsum", pair, "Out InnerCache XShape", equation="bij,bkj->bik")
    for method in ("nearest", "bilinear", "bicubic"):
        for aligns, mode in ((True, 1), (False, 0), (False, 1)):
            grid = {"interp_method": method, "align_corners": aligns, "align_mode": mode}
            m.op(f"{method}_interp_v2", x, scale=[1.5, 0.75], **grid)
            m.op(f"{method}_interp_v2", last, out_h=11, out_w=4, data_layout="NHWC", **grid)
            m.op(f"{method}_interp_v2", x, scale=[1.05, 1.05], **grid)
    centred = {"interp_method": "bilinear", "align_corners": False, "align_mode": 0}
    m.op("bilinear_interp_v2", x, out_h=1, out_w=4, **centred)
    m.op("bilinear_interp_v2", x, scale=[2.0, 0.2], **centred)
    size = m.op("slice", {"Input": m.op("shape", {"Input": x})}, axes=[0], starts=[2], ends=[4])
    m.op("bilinear_interp_v2", {"X": last, "OutSize": size}, data_layout="NHWC")
    sizes = [m.weight([5], "int32"), m.op("slice", {"Input": size}, axes=[0], starts=[0], ends=[1])]
    m.op("nearest_interp_v2", {"X": x, "SizeTensor": sizes}, interp_method="nearest")
    m.op("linear_interp_v2", line, out_w=5, interp_method="linear")
    m.op("linear_interp_v2", line, out_w=1, **centred | {"interp_method": "linear"})
    m.op("trilinear_interp_v2", cube, out_d=3, out_h=7, out_w=4, interp_method="trilinear")
    boxes = m.weight([[0, 1, 9, 12], [2, 2, 3, 3], [4, 0, 15, 7]])
    regions = {"X": x, "ROIs": boxes, "RoisNum": m.weight([1, 2], "int32")}
    for aligned in (True, False):
        m.op(
            "roi_align",
            regions,
            pooled_height=2,
            pooled_width=3,
            spatial_scale=0.5,
            aligned=aligned,
        )
    points = m.input("points", 2, 3, 3, 2)
    for outside in ("zeros", "border", "reflection"):
        m.op("grid_sampler", {"X": x, "Grid": points}, "Output", padding_mode=outside)
    far = {"X": x, "Grid": m.op("scale", points, scale=2.0)}
    m.op("grid_sampler", far, "Output", padding_mode="reflection", align_corners=False)
    return m


def movement():
    m = Model()
    x, thin = m.input("x", 2, 4, 6, 8), m.input("thin", 1, 3, 1, 1)
    shaped = "Out XShape"
    shape = m.op("shape", {"Input": x})
    two = m.op("slice", {"Input": shape}, axes=[0], starts=[0], ends=[1])

    def fill(value):
        m.op("fill_constant", {}, shape=[1], value=float(value), dtype=2)
        return m.results.pop()

    m.op("size", {"Input": x})
    m.op("reshape2", x, shaped, shape=[0, -1, 3])
    m.op("reshape2", {"X": x, "ShapeTensor": [fill(-1), two]}, shaped, shape=[-1, -1])
    m.op("squeeze2", thin, shaped, axes=[-1, 1, 0])
    m.op("squeeze2", thin, shaped, axes=[1])
    m.op("squeeze2", thin, shaped, axes=[])
    m.op("unsqueeze2", x, shaped, axes=[1, 0, -1])
    m.op("flatten_contiguous_range", x, shaped, start_axis=1, stop_axis=-1)
    m.op("flatten_contiguous_range", x, shaped, start_axis=1, stop_axis=2)
    m.op("transpose2", x, shaped, axis=[2, 0, 3, 1])
    m.op("concat", [x, x], axis=-2)
    m.op("stack", [x, x], "Y", axis=-1)
    m.op("unstack", x, "Y", parts=2, axis=0, num=2)
    m.op("unbind", x, parts=4, axis=1)
    m.op("split", x, parts=3, sections=[1, -1, 2], axis=2)
    m.op("split", x, parts=2, num=2, axis=3)
    m.op("slice", {"Input": x}, axes=[3, 1], starts=[-5, 2], ends=[99, 3], decrease_axis=[1])
    m.op(
        "slice",
        {"Input": x, "StartsTensorList": [two]},
        axes=[2],
        starts=[-1],
        ends=[5],
        infer_flags=[-1],
    )
    steps = {"starts": [6, 1], "ends": [1, 6], "strides": [-2, 3], "infer_flags": [1, 1]}
    m.op("strided_slice", {"Input": x}, axes=[3, 2], **steps)
    m.op("expand_v2", thin, shape=[2, 2, -1, 4, 1])
    m.op(
        "expand_v2", {"X": thin, "expand_shapes_tensor": [two, fill(-1), two, two]}, shape=[-1] * 4
    )
    m.op("expand_as_v2", thin, target_shape=[2, 3, 2, 2])
    m.op("tile", thin, repeat_times=[2, 3])
    m.op("tile", thin, repeat_times=[2, 1, 2, 1, 3])
    m.op("roll", x, axis=[-1, 2], shifts=[11, -2])
    m.op("meshgrid", [m.input("down", 3), m.input("across", 2)], parts=2)
    m.op("flip", x, axis=[1, -1])
    m.op("tril_triu", x, lower=True, diagonal=1)
    m.op("tril_triu", x, lower=False, diagonal=-1)
    m.op("pad", x, paddings=[0, 1, 2, 0, 1, 1, 0, 3], pad_value=2.5)
    cube = m.input("cube", 1, 3, 4, 5, 6)
    for mode in ("constant", "reflect", "replicate", "circular"):
        layout = "NDHWC" if mode == "reflect" else "NCDHW"
        m.op("pad3d", cube, paddings=[1, 2, 0, 1, 2, 0], mode=mode, value=1.5, data_format=layout)
    m.op("pixel_shuffle", x, upscale_factor=2)
    m.op("pixel_unshuffle", x, downscale_factor=2, data_format="NHWC")
    ids = m.weight([[0, 3, 1], [1, 0, 2]], "int64")
    places = m.weight([1, 0], "int64")
    table = m.input("table", 4, 3)
    m.op("gather", {"X": x, "Index": places}, axis=2)
    m.op("gather", {"X": x, "Index": m.weight([[1], [0]], "int64")}, axis=1)
    m.op("expand_as_v2", {"X": m.input("single", 4, 1, 1), "Y": x}, target_shape=[2, 4, 6, 8])
    m.op("sum", [x])
    m.op("fill_any_like", {"X": x}, value=-np.inf, dtype=5)
    m.op("index_select", {"X": x, "Index": places}, dim=-1)
    m.op("gather_nd", {"X": x, "Index": ids})
    rows = m.input("rows", 2, 5)
    m.op("take_along_axis", {"Input": rows, "Index": ids}, "Result", Axis=1)
    for how in ("assign", "add"):
        operands = {"Input": rows, "Index": ids, "Value": m.drawn(2, 3)}
        m.op("put_along_axis", operands, "Result", Axis=1, Reduce=how)
    m.op("channel_shuffle", x, groups=2)
    m.op("channel_shuffle", x, groups=2, data_format="NHWC")
    m.op("shuffle_channel", x, group=2)
    cut = {"axes": [3, 1], "starts": [1, 2], "ends": [7, 3], "steps": [2, 1]}
    m.op("set_value", {"Input": x}, values=[0.5], shape=[1], dtype=5, **cut)
    m.op("set_value", {"Input": x}, values=[1.0, 2.0, 3.0], shape=[1, 3], dtype=5, **cut)
    m.op("set_value", {"Input": x, "ValueTensor": m.drawn(2, 6, 1)}, decrease_axes=[1], **cut)
    m.op("index_sample", {"X": rows, "Index": ids})
    for padding in (-1, 0):
        m.op("lookup_table_v2", {"Ids": ids, "W": table}, padding_idx=padding)
    m.op("one_hot_v2", ids, depth=5)
    m.op("scatter", {"X": table, "Ids": places, "Updates": m.drawn(2, 3)})
    m.op("scatter_nd_add", {"X": x, "Index": ids, "Updates": m.drawn(2, 8)})
    zeros = m.op("fill_any_like", table, value=0.0, dtype=5)
    positive = m.op("greater_than", {"X": table, "Y": zeros})
    m.op("where_index", {"Condition": positive})
    m.op("masked_select", {"X": table, "Mask": positive}, "Y")
    m.op("fill_constant", {}, shape=[9, 9], value=1.5, dtype=5)
    m.op("fill_constant", {"ShapeTensor": shape}, value=7.0, dtype=3)
    m.op("assign_value", {}, shape=[2, 2], dtype=5, values=[1.0, 2.5, -3.0, 4.0])
    m.op("range", {"Start": fill(-3), "End": two, "Step": fill(2)})
    return m


def write_ranges(folder):
    """As Paddle's front end writes them, with bounds of another type than the result."""
    paddle = runtime()
    paddle.enable_static()
    with paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()):
        x = paddle.static.data("x", [1])
        results = [
            x + paddle.arange(6, dtype="float32"),
            x + paddle.arange(7, -3, -2, dtype="float32"),
            x.astype("int32") + paddle.arange(5, dtype="int32"),
            x + paddle.linspace(-1, 2.5, 8),
            x + paddle.linspace(3, 4, 1),
            paddle.masked_fill(x + paddle.linspace(0, 1, 4), paddle.arange(4) > 1, -7.0),
        ]
        executor = paddle.static.Executor()
        paddle.static.save_inference_model(str(folder / "ranges"), [x], results, executor)
    paddle.disable_static()
    return folder / "ranges.json"


def write_recurrent(folder, *cells):
    paddle = runtime()
    paddle.seed(1)
    paddle.enable_static()
    main, start = paddle.static.Program(), paddle.static.Program()
    with paddle.static.program_guard(main, start):
        x = paddle.static.data("x", [2 if "lengths" in cells else -1, 5, 3])
        makers = {
            "lstm": lambda: paddle.nn.LSTM(3, 4, num_layers=2, direction="bidirect"),
            "gru": lambda: paddle.nn.GRU(3, 4),
            "relu": lambda: paddle.nn.SimpleRNN(3, 2, activation="relu"),
            "lengths": lambda: functools.partial(
                paddle.nn.LSTM(3, 4, direction="bidirect"),
                sequence_length=paddle.assign(np.int32([5, 2])),
            ),
        }
        results = paddle.utils.flatten([makers[cell]()(x) for cell in cells])
        executor = paddle.static.Executor()
        executor.run(start)
        paddle.static.save_inference_model(str(folder / "rnn"), [x], results, executor)
    paddle.disable_static()
    return folder / "rnn.json"


def write_traced_module(folder):
    """Unlike a static program, this names a dropout state that its weights file leaves out."""
    paddle = runtime()
    paddle.seed(1)
    cell = paddle.nn.GRU(3, 4)
    cell.eval()
    ports = [paddle.static.InputSpec([2, 5, 3], "float32", "x")]
    paddle.jit.save(paddle.jit.to_static(cell, ports, full_graph=True), str(folder / "gru"))
    return folder / "gru.json"


def write_control_flow(folder):
    paddle = runtime()
    paddle.enable_static()
    main, start = paddle.static.Program(), paddle.static.Program()
    with paddle.static.program_guard(main, start):
        x = paddle.static.data("x", [-1, 4])
        a, b = paddle.split(x + paddle.assign(np.arange(4, dtype="f")), 2, 1)
        a = paddle.static.nn.cond(a.sum() > 1, lambda: a * 2, lambda: a - 1)
        counter = paddle.zeros([1])
        _, b = paddle.static.nn.while_loop(
            lambda i, _: i < 3, lambda i, b: [i + 1, b * 1.5 + a], [counter, b + 1]
        )
        path = folder / "flow"
        paddle.static.save_inference_model(str(path), [x], [a, b], paddle.static.Executor())
    paddle.disable_static()
    return path.with_suffix(".json")


def detection():
    m = Model()
    x, image = m.input("x", 2, 18, 5, 7), m.input("image", 2, 3, 40, 63)
    sizes = m.weight([[90, 130], [200, 150]], "int32")
    head = {"anchors": [10, 14, 33, 23], "downsample_ratio": 8, "conf_thresh": 0.4, "kept": 2}
    pair = {"X": x, "ImgSize": sizes}
    m.op("yolo_box", pair, "Boxes Scores", class_num=3, iou_aware=True, clip_bbox=False, **head)
    boxes = m.op("yolo_box", pair, "Boxes Scores", class_num=4, scale_x_y=1.1, **head)
    scores = m.op("transpose2", m.results[-1], "Out XShape", axis=[0, 2, 1])
    for candidates, most, background, threshold in [
        (20, 9, 0, 0.2),
        (-1, -1, -1, 0.3),
        (99, 5, 2, 1.0),
    ]:
        rules = {"nms_top_k": candidates, "keep_top_k": most, "background_label": background}
        rules |= {"score_threshold": threshold, "nms_threshold": 0.25, "kept": 3}
        m.op(
            "multiclass_nms3", {"BBoxes": boxes, "Scores": scores}, "Out Index NmsRoisNum", **rules
        )
    grid = {"min_sizes": [8.0, 20.0], "aspect_ratios": [2.0, 0.5, 3.0], "kept": 2}
    grid["variances"] = [0.1, 0.1, 0.2, 0.3]
    for more in [
        {"flip": False, "clip": False, "step_w": 8.0, "step_h": 7.0, "offset": 0.25},
        {"max_sizes": [12.0, 30.0], "flip": True, "clip": True},
        {"max_sizes": [12.0, 30.0], "min_max_aspect_ratios_order": True},
    ]:
        m.op("prior_box", {"Input": x, "Image": image}, "Boxes Variances", **grid, **more)
    coded = {"PriorBox": m.drawn(6, 4), "TargetBox": m.input("offsets", 6, 6, 4)}
    decode = {"outputs": "OutputBox", "code_type": "decode_center_size"}
    m.op("box_coder", {**coded, "PriorBoxVar": m.drawn(6, 4)}, **decode)
    m.op("box_coder", coded, variance=[0.1, 0.1, 0.2, 0.3], axis=1, box_normalized=False, **decode)
    for bins in ([3, 2], [6, 7]):
        m.op("pool2d", x, pooling_type="avg", adaptive=True, ksize=bins)
    return m

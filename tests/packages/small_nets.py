"""Small float models, each of which has one pattern that a runtime may treat in its own way once it is quantized.

In a model's text, `w16x16x1x1` and the like name random weights of that shape; a suffix such as `_a` tells two apart.
"""

import math
import re

import numpy as np
import onnx

IMAGE = "float[1,16,12,12] x"
FIRST = "c = Conv<kernel_shape=[3,3], pads=[1,1,1,1]>(x, w16x16x3x3_first, w16_first)  a = Relu(c)"
LAST = "y = Conv<kernel_shape=[3,3], pads=[1,1,1,1]>(b, w16x16x3x3_last, w16_last)"
POINTWISE = "Conv<kernel_shape=[1,1]>"
OTHER = "o = Conv<kernel_shape=[1,1]>(a, w16x16x1x1, w16)"
POOL = "kernel_shape=[2,2], strides=[2,2]"


def numbers(name, *values):
    return f"{name} = Constant<value=int64[{len(values)}] {{{','.join(map(str, values))}}}>()"


def scalar(name, value):
    return f"{name} = Constant<value=float {{{value}}}>()"


# Each of these leads from `a`, which a convolution writes, to `b`, which another one reads.
BETWEEN_CONVS = {
    "max_pool": f"b = MaxPool<{POOL}>(a)",
    "padded_max_pool": "b = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(a)",
    "ceil_max_pool": "b = MaxPool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(a)",
    "average_pool": f"b = AveragePool<{POOL}>(a)",
    "padded_average_pool": "b = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(a)",
    "counted_padding": "b = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1>(a)",
    "global_pool": "b = GlobalAveragePool(a)",
    "global_max_pool": "b = GlobalMaxPool(a)",
    "float_global_max": "t = Tanh(a)  b = GlobalMaxPool(t)",
    "scaled_global_max": "t = Tanh(a)  m = GlobalMaxPool(t)  b = Mul(m, w16x1x1)",
    "float_global_pool": "t = Tanh(a)  b = GlobalAveragePool(t)",
    "row_maxima": "t = Tanh(a)  b = ReduceMax<axes=[3]>(t)",
    "row_minima": "t = Tanh(a)  b = ReduceMin<axes=[3]>(t)",
    "row_means": "t = Tanh(a)  b = ReduceMean<axes=[3]>(t)",
    "residual": f"{OTHER}  s = Add(a, o)  b = Relu(s)",
    "residual_of_input": f"{OTHER}  b = Add(x, o)",
    "product": f"{OTHER}  b = Mul(a, o)",
    "plus_scalar": f"{scalar('k', 0.5)}  m = MaxPool<{POOL}>(a)  b = Add(m, k)",
    "times_scalar": f"{scalar('k', 0.5)}  m = MaxPool<{POOL}>(a)  b = Mul(m, k)",
    "excitation": f"p = GlobalAveragePool(a)  e = {POINTWISE}(p, w16x16x1x1, w16)  g = Sigmoid(e)  b = Mul(a, g)",
    "broadcast_sum": f"p = GlobalAveragePool(a)  e = {POINTWISE}(p, w16x16x1x1, w16)  b = Add(a, e)",
    "swish": f"{OTHER}  g = Sigmoid(o)  b = Mul(o, g)",
    "lone_sigmoid": f"{OTHER}  b = Sigmoid(o)",
    "hard_sigmoid": f"{OTHER}  g = HardSigmoid(o)  b = Mul(a, g)",
    "spelled_hard_swish": f"{OTHER}  g = HardSigmoid<alpha=0.16666667>(o)  b = Mul(o, g)",
    "float_max_pool": f"t = Tanh(a)  p = MaxPool<{POOL}>(t)  b = Tanh(p)",
    "wide": f"o = {POINTWISE}(a, w80x16x1x1)  r = Relu(o)  b = {POINTWISE}(r, w16x80x1x1)",
    "hard_swish": f"{OTHER}  b = HardSwish(o)",
    "leaky_relu": f"{OTHER}  b = LeakyRelu<alpha=0.1>(o)",
    "relu6": f"{OTHER}  {scalar('l', 0)}  {scalar('h', 6)}  b = Clip(o, l, h)",
    "prelu": f"{OTHER}  b = PRelu(o, w16x1x1)",
    "concat": f"{OTHER}  j = Concat<axis=1>(a, o)  b = {POINTWISE}(j, w16x32x1x1)",
    "concat_then_pool": f"{OTHER}  j = Concat<axis=1>(a, o)  p = MaxPool<{POOL}>(j)  b = {POINTWISE}(p, w16x32x1x1)",
    "split": f"p, q = Split<axis=1>(a)  o = {POINTWISE}(p, w8x8x1x1)  b = Concat<axis=1>(o, q)",
    "shuffle": f"{numbers('g', 1, 2, 8, 12, 12)}  {numbers('h', 1, 16, 12, 12)}  r = Reshape(a, g) "
    "t = Transpose<perm=[0,2,1,3,4]>(r)  b = Reshape(t, h)",
    "slice": f"{numbers('s', 2)}  {numbers('e', 10)}  {numbers('k', 2)}  b = Slice(a, s, e, k)",
    "nearest": 's = Constant<value=float[4] {1,1,2,2}>()  b = Resize<mode="nearest", nearest_mode="floor", '
    'coordinate_transformation_mode="asymmetric">(a, , s)',
    "bilinear": 's = Constant<value=float[4] {1,1,2,2}>()  b = Resize<mode="linear">(a, , s)',
    "pixel_shuffle": f"o = {POINTWISE}(a, w64x16x1x1)  b = DepthToSpace<blocksize=2>(o)",
    "depthwise": "b = Conv<kernel_shape=[3,3], group=16, pads=[1,1,1,1]>(a, w16x1x3x3, w16)",
    "grouped": "b = Conv<kernel_shape=[3,3], group=2, pads=[1,1,1,1]>(a, w16x8x3x3, w16)",
    "dilated": "b = Conv<kernel_shape=[3,3], dilations=[2,2], pads=[2,2,2,2]>(a, w16x16x3x3)",
    "same_padding": 'b = Conv<kernel_shape=[3,3], strides=[2,2], auto_pad="SAME_UPPER">(a, w16x16x3x3, w16)',
    "transposed_conv": "b = ConvTranspose<kernel_shape=[2,2], strides=[2,2]>(a, w16x16x2x2, w16)",
    "pointwise_then_transpose": f"{OTHER}  t = Transpose<perm=[0,3,2,1]>(o)  s = Softmax(t) "
    "b = Transpose<perm=[0,3,2,1]>(s)",
    "transpose_then_pointwise": f"t = Transpose<perm=[0,1,3,2]>(a)  b = {POINTWISE}(t, w16x16x1x1, w16)",
    "strided_then_reshape": f"o = Conv<kernel_shape=[1,1], strides=[2,2]>(a, w16x16x1x1)  {numbers('s', 1, 16, 4, 9)} "
    "b = Reshape(o, s)",
}
TOKENS = "float[1,6,64] x"
SEQUENCE = "float[6,1,32] x"
WHOLE = {
    "image_stem": ("float[1,3,12,12] x", f"c = Conv<kernel_shape=[3,3]>(x, w16x3x3x3, w16)  b = Relu(c)  {LAST}"),
    "pool_at_the_end": (IMAGE, f"{FIRST}  y = GlobalAveragePool(a)"),
    "max_pool_at_the_end": (IMAGE, f"{FIRST}  y = MaxPool<{POOL}>(a)"),
    "pool_at_the_start": (IMAGE, f"b = MaxPool<{POOL}>(x)  {LAST}"),
    "classifier": (IMAGE, f"{FIRST}  p = GlobalAveragePool(a)  f = Flatten(p)  y = Gemm<transB=1>(f, w10x16, w10)"),
    "dense": ("float[2,64] x", "h = Gemm(x, w64x48, w48)  r = Relu(h)  y = Gemm<transB=1>(r, w10x48, w10)"),
    "odd_widths": ("float[2,50] x", "h = MatMul(x, w50x37)  r = Relu(h)  y = MatMul(r, w37x5)"),
    "feed_forward": (
        TOKENS,
        "m = MatMul(x, w64x96)  h = Add(m, w96)  r = Relu(h)  n = MatMul(r, w96x64)  o = Add(n, w64)  s = Add(o, x) "
        "y = LayerNormalization(s, w64_gain, w64_shift)",
    ),
    "matmuls_in_a_row": (TOKENS, "m = MatMul(x, w64x96)  y = MatMul(m, w96x64)"),
    "attention": (
        TOKENS,
        "q = MatMul(x, w64x64_q)  k = MatMul(x, w64x64_k)  v = MatMul(x, w64x64_v)  t = Transpose<perm=[0,2,1]>(k) "
        "s = MatMul(q, t)  p = Softmax(s)  o = MatMul(p, v)  y = MatMul(o, w64x64)",
    ),
    "table": ("int64[1,6] x", "e = Gather(w100x64, x)  y = MatMul(e, w64x64)"),
    "conv_1d": (
        "float[1,16,20] x",
        "c = Conv<kernel_shape=[3]>(x, w16x16x3, w16)  r = Relu(c)  p = MaxPool<kernel_shape=[2], strides=[2]>(r) "
        "y = Conv<kernel_shape=[1]>(p, w16x16x1)",
    ),
    "conv_3d": (
        "float[1,8,6,6,6] x",
        "c = Conv<kernel_shape=[3,3,3]>(x, w8x8x3x3x3, w8)  r = Relu(c)  y = Conv<kernel_shape=[1,1,1]>(r, w8x8x1x1x1)",
    ),
    "lstm": (SEQUENCE, "y = LSTM<hidden_size=32>(x, w1x128x32, w1x128x32_r, w1x256)"),
    "two_way_lstm": (
        SEQUENCE,
        'y = LSTM<hidden_size=32, direction="bidirectional">(x, w2x128x32, w2x128x32_r, w2x256)',
    ),
    "gru": (SEQUENCE, "y = GRU<hidden_size=32, linear_before_reset=1>(x, w1x96x32, w1x96x32_r, w1x192)"),
    "gru_after_matmul": (
        SEQUENCE,
        "h = MatMul(x, w32x32)  y = GRU<hidden_size=32, linear_before_reset=1>(h, w1x96x32, w1x96x32_r, w1x192)",
    ),
    "lstm_after_matmul": (
        SEQUENCE,
        "h = MatMul(x, w32x32)  y = LSTM<hidden_size=32>(h, w1x128x32, w1x128x32_r, w1x256)",
    ),
    "max_over_time": (
        "float[1,16,20] x",
        "c = Conv<kernel_shape=[3]>(x, w16x16x3, w16)  t = Tanh(c)  m = ReduceMax<axes=[2], keepdims=0>(t) "
        "y = Gemm<transB=1>(m, w10x16, w10)",
    ),
    "captured": (
        IMAGE,
        f"{FIRST}  {scalar('k', 100)}  m = ReduceMax<keepdims=0>(x)  t = Less(m, k)  y = If(t) <"
        "then_branch = g () => (z) { z = Neg(a) }, else_branch = h () => (e) { e = Abs(a) }>",
    ),
    "branches": (
        IMAGE,
        f"{scalar('k', 100)}  m = ReduceMax<keepdims=0>(x)  t = Less(m, k)  y = If(t) <"
        f"then_branch = g () => (z) {{ {FIRST}  z = Conv<kernel_shape=[3,3], pads=[1,1,1,1]>(a, w16x16x3x3, w16) }}, "
        "else_branch = h () => (e) { e = Neg(x) }>",
    ),
}
NETS = {name: (IMAGE, f"{FIRST}  {text}  {LAST}") for name, text in BETWEEN_CONVS.items()} | WHOLE


def float_model(signature, text):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> g ({signature}) => (y) {{ {text} }}')
    rng = np.random.default_rng(0)
    for name, sizes in dict(re.findall(r"\b(w(\d+(?:x\d+)*)(?:_\w+)?)\b", text)).items():
        shape = [int(size) for size in sizes.split("x")]
        summed = shape[0] if len(shape) == 2 else math.prod(shape[1:] or shape)
        values = rng.uniform(-2, 2, shape) / math.sqrt(summed)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values.astype(np.float32), name))
    return onnx.shape_inference.infer_shapes(model, data_prop=True)


def samples_for(model, count=17):
    tensor = model.graph.input[0].type.tensor_type
    shape, rng = (count, *(size.dim_value for size in tensor.shape.dim)), np.random.default_rng(1)
    return (
        rng.integers(0, 100, shape)
        if tensor.elem_type == onnx.TensorProto.INT64
        else rng.uniform(-1, 1, shape).astype("f")
    )

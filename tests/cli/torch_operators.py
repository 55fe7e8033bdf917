"""Uses of PyTorch's operators, each a function of the inputs below. PyTorch says what is right."""

import torch
import torch.nn.functional as F
import torchvision
import transformers.integrations.moe  # noqa: F401 - it registers an operator.

INF = float("inf")


def make_inputs(batch):
    """`x` is an image, `y` a sequence, `i` indices below 4, `m` a mask, and the rest weights."""
    torch.manual_seed(batch)
    return dict(
        x=torch.randn(batch, 4, 7, 6),
        y=torch.randn(batch, 5, 8),
        i=torch.randint(0, 4, (batch, 5)),
        m=torch.rand(batch, 5) > 0.4,
        k=torch.randn(4, 4, 3, 3),
        w=torch.randn(8, 8),
        c=torch.rand(4) + 0.5,
    )


def heads(y):
    return y.unflatten(2, (2, 4)).transpose(1, 2)


def attend(y, **options):
    return F.scaled_dot_product_attention(heads(y), heads(y.flip(1)), heads(y.sin()), **options)


def assign(tensor, index, value):
    tensor = tensor.clone()
    tensor[index] = value
    return tensor


def seen_by_all_views(y):
    owner = y * 2
    before, turned, untouched = owner[:, 1:], owner.transpose(1, 2), owner + 0
    owner[:, ::2].relu_()
    turned[:, 3].mul_(-3)
    return owner + 0, before + 0, turned + 0, untouched


def seen_through_parts(y):
    owner = y + 1
    first, second = owner.chunk(2, dim=2)
    first += second
    second.zero_()
    owner.view(-1, 8)[:, 5] = 7
    return owner, first + 0, second + 0


def only_a_true_view_is_written_through(y):
    owner = y + 1
    owner.transpose(1, 2).reshape(-1).add_(100)
    owner.transpose(1, 2).contiguous().add_(200)
    owner.double().add_(300)
    owner.reshape(-1).mul_(2)
    owner.contiguous().sub_(1)
    F.dropout(owner.float(), training=False).neg_()
    return owner + 0


def in_modes(y, w):
    with torch.no_grad():
        doubled = y * 2
        with torch.autocast("cpu", enabled=False):
            doubled.add_(1)
            product = doubled @ w
    return doubled, product


def recurrent(function, y, w, gates, states, layers, both_ways):
    directions = 2 if both_ways else 1
    weights = []
    for place in range(layers * directions):
        table = (w * (place + 1)).sin().repeat(2, 1)[: 3 * gates]
        features = 8 if place < directions else 3 * directions
        weights += [table[:, :features], table[:, 2:5] / 2, table[:, 0], table[:, 7]]
    weights = [weight.contiguous() for weight in weights]
    first = y[:, : layers * directions, :3].transpose(0, 1).contiguous()
    given = [first, first * 2] if states == 2 else first
    return function(y, given, weights, True, layers, 0.0, False, both_ways, True)


def each(names, *arguments, of=torch):
    return [getattr(of, name)(*arguments) for name in names.split()]


ELEMENTWISE = dict(
    arithmetic=lambda y: each("add sub mul div maximum minimum max atan2 fmod", y, y.flip(1) + 3),
    scaled_sums=lambda y: (y.add(y.cos(), alpha=2), y.sub(3, alpha=0.5), 1 - y, 2 / y, 2**y),
    rounded_division=lambda y, i: [
        torch.div(a, b, rounding_mode=mode)
        for a, b in ((y * 5, 0.7), (i - 2, 2))
        for mode in ("floor", "trunc", None)
    ],
    remainders=lambda y, i: (y % 0.3, (i - 2) % 3, (i - 2).fmod(3), (i - 3) // 2),
    promotion=lambda y, i, m: (i * 0.5, i + m, y[..., 0] * m, i.int() + i, m + m.flip(1), m * m),
    powers=lambda y, i: (y**2, y.abs() ** -0.5, i**2, i**0.5, y.exp2()),
    functions=lambda y: each("abs neg sign exp expm1 erf sin cos tan atan sinh cosh asinh", y),
    positive_functions=lambda y: each("sqrt rsqrt log log1p log2 log10 reciprocal", y.abs() + 0.1),
    rounding=lambda y, i: [*each("floor ceil round trunc", y * 3), i.floor(), i.sqrt()],
    comparisons=lambda y, i: [*each("eq ne lt le gt ge", i, 2), i > 1.5, y[..., 0] < i, y >= 0.1],
    logic=lambda i, m: (m & (i > 1), m | (i > 2), m ^ (i > 0), ~m, ~i, i & 1, i << 2, i >> 1),
    logic_of_numbers=lambda i, m: (torch.logical_and(i, m), torch.logical_not(i)),
    special_values=lambda y: each("isnan isinf isfinite nan_to_num", y.sqrt() / (y < 1)),
    where=lambda y, i, m: (torch.where(y > 0, y, 0.5), torch.where(m, 1, i), m.where(i > 1, ~m)),
    masked_fill=lambda y, m: (y.masked_fill(m[..., None], -INF), y.masked_fill(y > 0, y.sum())),
    three_operands=lambda y: (y.lerp(y.cos(), 0.3), y.addcmul(y, y, value=2), y.addcdiv(y, y + 9)),
    casts=lambda y, i, m: ((y * 3).long(), i.bool(), m.float(), y.double(), i.type_as(y), y.half()),
    narrow_scaling=lambda y: ((y / 1024).half() * 1e5, y.bfloat16() * 0.1),
)
ACTIVATIONS = dict(
    plain=lambda y: each("relu relu6 elu selu celu gelu silu mish sigmoid tanh glu", y * 3, of=F),
    straight=lambda y: each("hardswish hardsigmoid hardtanh hardshrink leaky_relu", y * 3, of=F),
    soft=lambda y: each("softplus logsigmoid softshrink", y * 3, of=F),
    parameters=lambda y: (
        F.elu(y, 0.3),
        F.celu(y, 2.0),
        F.gelu(y * 2, approximate="tanh"),
        F.hardtanh(y, -0.2, 0.4),
        F.leaky_relu(y, 0.3),
        F.softplus(y, 3.0),
    ),
    clamps=lambda y, i: (y.clamp(-1, 0.5), y.clamp(min=0), y.clamp_max(0.2), i.clamp(1, 2)),
    clamps_by_tensors=lambda y: (y.clamp(y.cos() - 1, y.sin()), y.clamp(max=y.cos())),
    prelu=lambda x, c: (F.prelu(x, c), F.prelu(x, c[:1])),
    softmax=lambda y: (y.softmax(1), y.log_softmax(-1), y.half().softmax(2, torch.float32)),
    dropout=lambda x: (F.dropout(x, 0.3, False) + 1, F.dropout2d(x, 0.3, False) + 1),
)
GENERATORS = dict(
    full=lambda y: (torch.full(y.shape[:2], 2.5), y.new_ones(3), y.new_full((2,), -INF)),
    like=lambda i, m: (torch.zeros_like(i), torch.full_like(m, 2), torch.ones_like(i).float()),
    ranges=lambda y: (torch.arange(y.shape[0]), torch.arange(1, 2, 0.15), torch.arange(9, 2, -3)),
    spaced=lambda y: (torch.linspace(-1, 2, 7), torch.linspace(3, 4, 1), torch.eye(3, 4)),
    one_hot=lambda i: F.one_hot(i, 6),
    grids=lambda y, c: [
        torch.meshgrid(c, y[:, 0, 0], y[0, 0], indexing=order) for order in ("ij", "xy")
    ],
    sizes=lambda y: (y * y.shape[0] ** 0.5, y[: y.shape[0] - 1] / y.numel(), y * (y.shape[0] // 2)),
    item=lambda y, i: y * i.sum().item(),
)
MATRICES = dict(
    linear=lambda y, w: (F.linear(y, w), F.linear(y[0], w[:3], w[0, :3]), F.linear(w[0], w)),
    products=lambda y, w: (y @ w, y @ y.mT, y @ w[0], w[0] @ w[1], w.mm(w), w.mv(w[1])),
    added=lambda y, w: (
        w[0].addmm(w, w, beta=0.5, alpha=2),
        torch.baddbmm(y[..., :1], y, y.mT, beta=2, alpha=0.3),
        torch.baddbmm(y[..., :1] * INF, y, y.mT, beta=0),
    ),
    einsum=lambda y, w: (torch.einsum("b t d, d e -> b e t", y, w), torch.outer(w[0], w[1, :3])),
    attention=lambda y: (attend(y), attend(y, is_causal=True), attend(y, scale=0.1)),
    masked_attention=lambda y, m: [
        attend(y, attn_mask=mask)
        for seen in (m[:, None, None], m[:, None, :, None], m[:, None, :, None] & m[:, None, None])
        for mask in (seen, torch.where(seen, 0.5, -INF))
    ],
    other_heads=lambda y: (
        F.scaled_dot_product_attention(y, y[:, :3], y[:, 2:], is_causal=True),
        F.scaled_dot_product_attention(heads(y), heads(y)[:1, :, :3], heads(y)[:1, :, 2:]),
        F.scaled_dot_product_attention(heads(y), *[heads(y)[:, :1]] * 2, enable_gqa=True),
        F.scaled_dot_product_attention(heads(y), *[heads(y)[:, :, :3]] * 2, is_causal=True),
    ),
    grouped=lambda y, w, i: torch.ops.transformers.grouped_mm_fallback(
        y.flatten(0, 1), torch.stack([w, w.T, -w]), i[0, :3].cumsum(0).int()
    ),
    lstm=lambda y, w: recurrent(torch.lstm, y, w, 4, 2, 2, True),
    gru=lambda y, w: recurrent(torch.gru, y, w, 3, 1, 1, False),
    rnn=lambda y, w: recurrent(torch.rnn_tanh, y, w, 1, 1, 2, False),
)
NORMALISATIONS = dict(
    batch=lambda x, c: (F.batch_norm(x, -c, c, c * 2, c + 1, eps=0.1), F.batch_norm(x, c, c)),
    batch_statistics=lambda x, c: F.batch_norm(x, None, None, c, training=True, momentum=0.0),
    instance=lambda x, c: (F.instance_norm(x, weight=c, bias=-c, eps=0.1), F.instance_norm(x)),
    layer=lambda x, y, w: (F.layer_norm(y, (8,), w[0], w[1], 0.1), F.layer_norm(x, (7, 6))),
    rms=lambda y, w: (F.rms_norm(y, (8,), w[0], 0.1), F.rms_norm(y / 3000, (5, 8))),
    group=lambda x, c: (F.group_norm(x, 2, c, -c, 0.1), F.group_norm(x, 1)),
    weight=lambda k, c: torch._weight_norm(k, c.view(1, 1, 4, 1)[:, :, :3], 2),
    normalize=lambda y: (F.normalize(y, dim=2), F.normalize(y, 1.0)),
)
WINDOWS = dict(
    convolutions=lambda x, k, c: (
        F.conv2d(x, k, c, (2, 1), (1, 2), (1, 2)),
        F.conv2d(x, k[:, :2], groups=2),
        F.conv2d(x, k[..., :2], padding="same"),
        F.conv2d(x[0], k, padding="valid"),
        F.conv1d(x[:, :, 0], k[:, :, 0], c, 2, 1),
        F.conv3d(x[:, None], k[:, None], stride=2),
    ),
    transposed=lambda x, k, c: (
        F.conv_transpose2d(x, k, c, 2, 1, (1, 0), dilation=(1, 2)),
        F.conv_transpose1d(x[:, :, 0], k[:, :3, 0], stride=3, groups=2),
    ),
    max_pools=lambda x: (
        F.max_pool2d(x, 2),
        F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
        F.max_pool2d(x, 2, 2, 1, ceil_mode=True),
        F.max_pool2d(x[0], (2, 3), 1, dilation=2),
        F.max_pool1d(x[:, :, 0], 2, 1),
        F.max_pool2d(x, 3, 2, return_indices=True),
    ),
    average_pools=lambda x: [
        F.avg_pool2d(x, size, 2, pad, ceil, counts, divisor)
        for size, pad in ((3, 1), (2, 0))
        for ceil in (False, True)
        for counts, divisor in ((True, None), (False, None), (False, 5))
    ],
    adaptive_pools=lambda x: [
        pool(x, size)
        for pool in (F.adaptive_avg_pool2d, F.adaptive_max_pool2d)
        for size in (1, (7, 2), (3, 4), 9)
    ],
    resizes=lambda x: [
        F.interpolate(x, mode=mode, **target)
        for mode in ("nearest", "nearest-exact", "bilinear", "bicubic")
        for target in (dict(size=(10, 1)), dict(scale_factor=(2, 0.7)))
    ],
    other_resizes=lambda x: (
        F.interpolate(x, (9, 4), mode="bilinear", align_corners=True),
        F.interpolate(x, (9, 4), mode="bicubic", align_corners=True),
        F.interpolate(x[:, 0], 11, mode="linear"),
    ),
    antialiased=lambda x: [
        F.interpolate(x, (3, 9), mode=mode, antialias=True) for mode in ("bilinear", "bicubic")
    ],
    grid_samples=lambda x, y: [
        F.grid_sample(x, y.unflatten(2, (4, 2)), mode, outside, aligns)
        for mode in ("bilinear", "nearest", "bicubic")
        for outside in ("zeros", "border", "reflection")
        for aligns in (False, True)
    ],
    affine_grid=lambda x, y: F.affine_grid(y[:, :2, :3], x.shape, False),
    shuffles=lambda x: (
        F.pixel_shuffle(x, 2),
        F.pixel_unshuffle(x[:, :, 1:], 3),
        F.channel_shuffle(x, 2),
    ),
    unfolds=lambda x: (x.unfold(2, 3, 2), x.unfold(1, 1, 1), F.unfold(x, (2, 3), 2, 1, (1, 2))),
    fold=lambda x: F.fold(x.flatten(2), (7, 8), 2),
    regions=lambda x, c: [
        torchvision.ops.roi_align(x, F.pad(c[None].cumsum(1), (1, 0)), (2, 3), 0.9, ratio, aligned)
        for ratio, aligned in ((-1, False), (2, True))
    ],
)
MOVEMENT = dict(
    reshapes=lambda x: (x.view(x.shape[0], -1), x.flatten(1, 2), x.flatten(), x.view_as(x.mT)),
    axes_of_one=lambda y: (y[:, :1].squeeze(1), y.squeeze(1) + 1, y[:, None, :1].squeeze((1, 2))),
    permutes=lambda x, w: (
        x.permute(0, -1, 1, 2),
        x.movedim((1, 3), (3, 0)),
        x.swapaxes(1, 3),
        w.T,
    ),
    expands=lambda y, c: (y[:, :1].expand(2, -1, 3, -1), y[..., :1].expand_as(y), c.expand(2, 4)),
    repeats=lambda i: (i.repeat(2, 1, 3), i.tile(2), i.repeat_interleave(3, 1)),
    joins=lambda y, i: (
        torch.cat([y, i[..., None]], -1),
        torch.cat([y.new_zeros(0), y], 1),
        torch.stack([y, -y], 2),
    ),
    rolls=lambda x: (x.roll((2, -1), (2, 3)), x.roll(9, 1), x.flip(1, 3)),
    pads=lambda x: [
        F.pad(x, (1, 2, 3, 0), mode) for mode in ("constant", "reflect", "replicate", "circular")
    ],
    constant_pads=lambda x: (F.pad(x, (-1, 2), value=-INF), F.pad(x, (0, x.shape[0]), value=1.0)),
    triangles=lambda y: (y.tril(), y.triu(2), (y > 0).tril(-1)),
    slices=lambda x: (x[:, 1:-1, ::2], x[:, -1], x.narrow(2, -3, 3), x[:, :, 9:], x[-1, ..., 2]),
    splits=lambda y: (y.split(3, 2), y.split([1, 4], 1), y.chunk(4, 1), y.tensor_split(3, 2)),
    unbind=lambda y: y.unbind(1),
    strided=lambda w: (w * 2).as_strided((3, 2, 4), (9, 1, 2), 3),
    differences=lambda y, i: (y.diff(dim=1), i.diff(prepend=i[:, :1] - 1)),
)
INDEXING = dict(
    lookups=lambda y, i, w: (
        F.embedding(i, w, 0),
        y.index_select(1, i[0]),
        y.gather(1, i[..., None]),
    ),
    indices=lambda x, i: (
        x[:, i[0]],
        x[:, i, i[0]],
        x[:, i[0], :, -i[1]],
        x[:, :, i[0, :, None], i[1]],
        x[i[0] % 2, i[1]],
    ),
    masks=lambda y, m: (y[m], y[:, m[0]], m.nonzero()),
    assignments=lambda y, i, m: (
        assign(y, (slice(None), slice(1, 4, 2)), 2.0),
        assign(y, (..., 0), y[..., 1]),
        assign(y, m, -1.0),
        assign(y, (slice(None), torch.arange(3), torch.arange(3) * 2), y[:, 0, :3]),
    ),
    updates=lambda y, i, w: (
        w.index_put((i[0], i[1]), y[0, :, 0], accumulate=True),
        y.index_add(1, i[0], y),
        y.index_copy(1, torch.arange(2), y[:, 3:]),
        y.index_fill(2, i[0], 3.0),
    ),
    scatters=lambda y, i: (
        y.scatter(2, i[..., None], y * 2),
        y.scatter(2, i[..., None], 1.5),
        y.scatter_add(1, i[..., None], y),
        [y.scatter_reduce(1, i[..., None], y, how) for how in ("amax", "prod", "mean")],
    ),
    views=seen_by_all_views,
    parts=seen_through_parts,
    copies=only_a_true_view_is_written_through,
    modes=in_modes,
    branch=lambda y, w: [
        torch.cond(test, lambda a, b: a @ b, lambda a, b: a.cos() + b[0], (y, w))
        for test in (y.sum() > 0, y.sum() <= 0)
    ],
)
REDUCTIONS = dict(
    along=lambda y: each("sum mean amax amin logsumexp", y, (0, 2)) + each("prod cumsum", y, 1),
    whole=lambda y, m: [*each("sum mean max min argmax argmin", y), m.sum(), m.any(), m.all()],
    kept=lambda y, i, m: (y.sum(-1, True), i.any(1, True), m.all(0), m.cumsum(1), y.cumprod(2)),
    extremes=lambda y: (y.max(1), y.min(2, True), y.max(2)[0], y.argmin(1, True)),
    norms=lambda y: [torch.linalg.vector_norm(y, order, 1) for order in (1, 2, 3, INF)],
    other_norms=lambda y: (y.norm(dim=(1, 2), keepdim=True), torch.linalg.norm(y, dim=-1)),
    variances=lambda y: (
        y.var(1),
        y.var((0, 2), unbiased=False, keepdim=True),
        y.std(),
        torch.var_mean(y, 2, correction=2),
    ),
    histograms=lambda y, i: (y.histc(7, -1, 1.5), i.float().histc(4, 0, 3)),
    sorting=lambda y, i: (y.topk(3), y.topk(2, 1, False), y.sort(1, True), i.argsort(stable=True)),
)
FAMILIES = dict(
    elementwise=ELEMENTWISE,
    activations=ACTIVATIONS,
    generators=GENERATORS,
    matrices=MATRICES,
    normalisations=NORMALISATIONS,
    windows=WINDOWS,
    movement=MOVEMENT,
    indexing=INDEXING,
    reductions=REDUCTIONS,
)

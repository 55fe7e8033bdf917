/* Has Arm NN's own serializer write the model that tests/cli/armnn_models.py describes in JSON on
 * standard input. A layer's options are the arguments of its descriptor, in the order used here. */
#include <armnn/Descriptors.hpp>
#include <armnn/INetwork.hpp>
#include <armnn/LstmParams.hpp>
#include <armnnSerializer/ISerializer.hpp>
#include <jansson.h>

#include <iostream>
#include <list>

namespace {

using namespace armnn;

template <typename T> std::vector<T> list(const json_t *numbers) {
    std::vector<T> values(json_array_size(numbers));
    for (size_t i = 0; i < values.size(); i++) {
        values[i] = static_cast<T>(json_number_value(json_array_get(numbers, i)));
    }
    return values;
}

TensorShape shape(const std::vector<unsigned> &dims) {
    return {static_cast<unsigned>(dims.size()), dims.data()};
}

TensorInfo info(const json_t *tensor) {
    auto type = static_cast<DataType>(json_integer_value(json_object_get(tensor, "type")));
    auto zero = static_cast<int>(json_integer_value(json_object_get(tensor, "zero")));
    auto scales = list<float>(json_object_get(tensor, "scales"));
    TensorShape dims = shape(list<unsigned>(json_object_get(tensor, "shape")));
    return scales.size() > 1 ? TensorInfo(dims, type, scales, 0)
                             : TensorInfo(dims, type, scales.at(0), zero);
}

/* Hands out a layer's options one after another. */
class Options {
    const json_t *values;
    size_t used = 0;
    std::list<std::vector<uint8_t>> data;

  public:
    explicit Options(const json_t *given) : values(given) {
    }
    const json_t *all() const {
        return values;
    }
    const json_t *next() {
        return json_array_get(values, used++);
    }
    template <typename T> void take(T &field) {
        field = static_cast<T>(json_integer_value(next()));
    }
    void take(float &field) {
        field = static_cast<float>(json_number_value(next()));
    }
    template <typename T> void take(std::vector<T> &field) {
        field = list<T>(next());
    }
    void take(TensorShape &field) {
        field = shape(list<unsigned>(next()));
    }
    void take(PermutationVector &field) {
        auto order = list<unsigned>(next());
        field = PermutationVector(order.data(), order.size());
    }
    void take(std::vector<std::pair<unsigned, unsigned>> &field) {
        auto sides = list<unsigned>(next());
        field.clear();
        for (size_t i = 0; i + 1 < sides.size(); i += 2) {
            field.emplace_back(sides[i], sides[i + 1]);
        }
    }
    template <typename D, typename... T> D read(T D::*...fields) {
        D descriptor;
        (take(descriptor.*fields), ...);
        return descriptor;
    }
    Optional<ConstTensor> maybe() {
        const json_t *tensor = next();
        if (!json_is_object(tensor)) {
            return EmptyOptional();
        }
        data.push_back(list<uint8_t>(json_object_get(tensor, "bytes")));
        return ConstTensor(info(tensor), data.back().data());
    }
    ConstTensor weight() {
        return maybe().value();
    }
};

template <typename D> D window(Options &o) {
    return o.read(&D::m_PadLeft, &D::m_PadRight, &D::m_PadTop, &D::m_PadBottom, &D::m_StrideX,
                  &D::m_StrideY, &D::m_DataLayout);
}

IConnectableLayer *add_product(INetwork &n, const std::string &type, Options &o, const char *name) {
    ConstTensor weights = o.weight();
    Optional<ConstTensor> bias = o.maybe();
    auto biased = [&](auto d) {
        d.m_BiasEnabled = bias.has_value();
        return d;
    };
    auto dilated = [&](auto d) {
        o.take(d.m_DilationX);
        o.take(d.m_DilationY);
        return biased(d);
    };
    if (type == "Convolution2d") {
        return n.AddConvolution2dLayer(dilated(window<Convolution2dDescriptor>(o)), weights, bias,
                                       name);
    }
    if (type == "DepthwiseConvolution2d") {
        auto d = dilated(window<DepthwiseConvolution2dDescriptor>(o));
        return n.AddDepthwiseConvolution2dLayer(d, weights, bias, name);
    }
    if (type == "TransposeConvolution2d") {
        auto d = biased(window<TransposeConvolution2dDescriptor>(o));
        return n.AddTransposeConvolution2dLayer(d, weights, bias, name);
    }
    auto d = biased(o.read(&FullyConnectedDescriptor::m_TransposeWeightMatrix));
    return n.AddFullyConnectedLayer(d, weights, bias, name);
}

IConnectableLayer *add_lstm(INetwork &n, Options &o, const char *name) {
    using D = LstmDescriptor;
    D d = o.read(&D::m_ActivationFunc, &D::m_ClippingThresCell, &D::m_ClippingThresProj,
                 &D::m_CifgEnabled, &D::m_PeepholeEnabled, &D::m_ProjectionEnabled,
                 &D::m_LayerNormEnabled);
    LstmInputParams p;
    std::list<ConstTensor> kept;
    for (const ConstTensor **field : {&p.m_InputToInputWeights,
                                      &p.m_InputToForgetWeights,
                                      &p.m_InputToCellWeights,
                                      &p.m_InputToOutputWeights,
                                      &p.m_RecurrentToInputWeights,
                                      &p.m_RecurrentToForgetWeights,
                                      &p.m_RecurrentToCellWeights,
                                      &p.m_RecurrentToOutputWeights,
                                      &p.m_ProjectionWeights,
                                      &p.m_ProjectionBias,
                                      &p.m_InputGateBias,
                                      &p.m_ForgetGateBias,
                                      &p.m_CellBias,
                                      &p.m_OutputGateBias,
                                      &p.m_CellToInputWeights,
                                      &p.m_CellToForgetWeights,
                                      &p.m_CellToOutputWeights,
                                      &p.m_InputLayerNormWeights,
                                      &p.m_ForgetLayerNormWeights,
                                      &p.m_CellLayerNormWeights,
                                      &p.m_OutputLayerNormWeights}) {
        *field = &kept.emplace_back(o.weight());
    }
    return n.AddLstmLayer(d, p, name);
}

/* Joins or cuts at an origin for each part, with that part's sizes after it. */
IConnectableLayer *add_views(INetwork &n, bool joins, Options &o, const char *name) {
    auto count = static_cast<unsigned>(json_array_size(o.all()) / 2);
    auto rank = static_cast<unsigned>(json_array_size(json_array_get(o.all(), 0)));
    ViewsDescriptor views(count, rank);
    for (unsigned view = 0; view < count; view++) {
        auto origin = list<unsigned>(o.next());
        auto sizes = list<unsigned>(o.next());
        for (unsigned axis = 0; axis < rank; axis++) {
            views.SetViewOriginCoord(view, axis, origin.at(axis));
            views.SetViewSize(view, axis, sizes.at(axis));
        }
    }
    return joins ? n.AddConcatLayer(views.GetOrigins(), name) : n.AddSplitterLayer(views, name);
}

#define PLAIN(Type)                                                                                \
    {                                                                                              \
#Type, [](INetwork & n, Options &, const char *name) { return n.Add##Type##Layer(name); }  \
    }
#define DESCRIBED(Type, ...)                                                                                                               \
    {                                                                                                                                      \
#Type, [](INetwork &n, Options &o, const char *name) { using D = Type##Descriptor; return n.Add##Type##Layer(o.read(__VA_ARGS__), name); } \
    }

struct Row {
    const char *type;
    IConnectableLayer *(*add)(INetwork &n, Options &o, const char *name);
};

constexpr Row rows[] = {
    PLAIN(Addition),
    PLAIN(Subtraction),
    PLAIN(Multiplication),
    PLAIN(Division),
    PLAIN(Minimum),
    PLAIN(Maximum),
    PLAIN(Floor),
    PLAIN(Prelu),
    PLAIN(Quantize),
    PLAIN(Dequantize),
    PLAIN(Rank),
    DESCRIBED(Activation, &D::m_Function, &D::m_A, &D::m_B),
    DESCRIBED(ArgMinMax, &D::m_Function, &D::m_Axis),
    DESCRIBED(BatchToSpaceNd, &D::m_BlockShape, &D::m_Crops, &D::m_DataLayout),
    DESCRIBED(Comparison, &D::m_Operation),
    DESCRIBED(DepthToSpace, &D::m_BlockSize, &D::m_DataLayout),
    DESCRIBED(ElementwiseUnary, &D::m_Operation),
    DESCRIBED(Fill, &D::m_Value),
    DESCRIBED(Gather, &D::m_Axis),
    DESCRIBED(InstanceNormalization, &D::m_Gamma, &D::m_Beta, &D::m_Eps, &D::m_DataLayout),
    DESCRIBED(L2Normalization, &D::m_Eps, &D::m_DataLayout),
    DESCRIBED(LogSoftmax, &D::m_Beta, &D::m_Axis),
    DESCRIBED(Mean, &D::m_Axis, &D::m_KeepDims),
    DESCRIBED(Normalization, &D::m_NormChannelType, &D::m_NormSize, &D::m_Alpha, &D::m_Beta,
              &D::m_K, &D::m_DataLayout),
    DESCRIBED(Pad, &D::m_PadList, &D::m_PadValue),
    DESCRIBED(Permute, &D::m_DimMappings),
    DESCRIBED(Pooling2d, &D::m_PadLeft, &D::m_PadRight, &D::m_PadTop, &D::m_PadBottom,
              &D::m_StrideX, &D::m_StrideY, &D::m_DataLayout, &D::m_PoolType, &D::m_PoolWidth,
              &D::m_PoolHeight, &D::m_OutputShapeRounding, &D::m_PaddingMethod),
    DESCRIBED(Reshape, &D::m_TargetShape),
    DESCRIBED(Resize, &D::m_TargetWidth, &D::m_TargetHeight, &D::m_Method, &D::m_DataLayout,
              &D::m_AlignCorners, &D::m_HalfPixelCenters),
    DESCRIBED(Slice, &D::m_Begin, &D::m_Size),
    DESCRIBED(Softmax, &D::m_Beta),
    DESCRIBED(SpaceToBatchNd, &D::m_BlockShape, &D::m_PadList, &D::m_DataLayout),
    DESCRIBED(SpaceToDepth, &D::m_BlockSize, &D::m_DataLayout),
    DESCRIBED(Stack, &D::m_Axis, &D::m_NumInputs, &D::m_InputShape),
    DESCRIBED(StandIn, &D::m_NumInputs, &D::m_NumOutputs),
    DESCRIBED(StridedSlice, &D::m_Begin, &D::m_End, &D::m_Stride, &D::m_BeginMask, &D::m_EndMask,
              &D::m_ShrinkAxisMask),
    DESCRIBED(Transpose, &D::m_DimMappings),
    {"Lstm", add_lstm},
};

IConnectableLayer *add(INetwork &n, const std::string &type, Options &o, const char *name, int id) {
    for (const Row &row : rows) {
        if (type == row.type) {
            return row.add(n, o, name);
        }
    }
    if (type == "Input" || type == "Output") {
        return type == "Input" ? n.AddInputLayer(id, name) : n.AddOutputLayer(id, name);
    }
    if (type == "Constant") {
        return n.AddConstantLayer(o.weight(), name);
    }
    if (type == "Concat" || type == "Splitter") {
        return add_views(n, type == "Concat", o, name);
    }
    if (type == "BatchNormalization") {
        using D = BatchNormalizationDescriptor;
        D d = o.read(&D::m_Eps, &D::m_DataLayout);
        ConstTensor given[] = {o.weight(), o.weight(), o.weight(), o.weight()};
        return n.AddBatchNormalizationLayer(d, given[0], given[1], given[2], given[3], name);
    }
    if (type == "DetectionPostProcess") {
        using D = DetectionPostProcessDescriptor;
        D d = o.read(&D::m_MaxDetections, &D::m_DetectionsPerClass, &D::m_NmsScoreThreshold,
                     &D::m_NmsIouThreshold, &D::m_NumClasses, &D::m_UseRegularNms, &D::m_ScaleX,
                     &D::m_ScaleY, &D::m_ScaleW, &D::m_ScaleH);
        return n.AddDetectionPostProcessLayer(d, o.weight(), name);
    }
    return add_product(n, type, o, name);
}

void write(const json_t *layers) {
    INetworkPtr network = INetwork::Create();
    std::vector<IOutputSlot *> results;
    for (size_t i = 0; i < json_array_size(layers); i++) {
        const json_t *layer = json_array_get(layers, i);
        const json_t *stated = json_object_get(layer, "results");
        Options options(json_object_get(layer, "options"));
        IConnectableLayer *added =
            add(*network, json_string_value(json_object_get(layer, "type")), options,
                json_string_value(json_object_get(layer, "name")), static_cast<int>(i * 7));
        unsigned slot = 0;
        for (size_t source : list<size_t>(json_object_get(layer, "inputs"))) {
            results.at(source)->Connect(added->GetInputSlot(slot++));
        }
        for (slot = 0; slot < json_array_size(stated); slot++) {
            results.push_back(&added->GetOutputSlot(slot));
            results.back()->SetTensorInfo(info(json_array_get(stated, slot)));
        }
    }
    auto serializer = armnnSerializer::ISerializer::Create();
    serializer->Serialize(*network);
    serializer->SaveSerializedToStream(std::cout);
}

} // namespace

int main() {
    json_t *layers = json_loadf(stdin, 0, nullptr);
    int status = EXIT_SUCCESS;
    try {
        write(layers);
    } catch (const std::exception &exception) {
        std::cerr << exception.what() << '\n';
        status = EXIT_FAILURE;
    }
    json_decref(layers);
    return status;
}

/* The calls into Arm NN. No exception leaves this file. */
#include "backends/armnn/engine.h"

#include <armnn/INetwork.hpp>
#include <armnn/IRuntime.hpp>
#include <armnn/Version.hpp>
#include <armnnDeserializer/IDeserializer.hpp>
#include <armnnTfLiteParser/ITfLiteParser.hpp>

struct armnn_session {
    armnn::NetworkId network = 0;
    bool is_loaded = false;
    std::vector<int32_t> inputs;
    armnn::OutputTensors bound;
    std::vector<lw_array> outputs;
};

namespace {

/* There is one, since it loads and unloads the compute backends. It lasts as long as the process.
 */
armnn::IRuntime &runtime() {
    static armnn::IRuntime *const only = armnn::IRuntime::CreateRaw({});
    return *only;
}

template <typename Work> lw_status guard(lw_error *error, Work work) {
    try {
        return work();
    } catch (const std::exception &exception) {
        return LW_FAIL(error, LW_ERROR_BACKEND, "%s", exception.what());
    }
}

lw_array describe(const armnn::TensorInfo &info) {
    /* In the order of armnn::DataType. */
    static const lw_dtype dtypes[] = {LW_FLOAT16, LW_FLOAT32, LW_UINT8, LW_INT32, LW_BOOL,
                                      LW_INT16,   LW_INT8,    LW_INT8,  LW_INT8,  LW_BFLOAT16};
    lw_array array = {dtypes[static_cast<int>(info.GetDataType())], {}, nullptr};
    if (info.GetShape().GetDimensionality() != armnn::Dimensionality::Scalar) {
        array.shape.rank = static_cast<int>(info.GetNumDimensions());
    }
    for (int axis = 0; axis < array.shape.rank; axis++) {
        array.shape.dims[axis] = info.GetShape()[axis];
    }
    return array;
}

armnn::INetworkPtr parse(const armnn_request &request) {
    std::vector<uint8_t> bytes(request.model.data, request.model.data + request.model.size);
    if (request.is_tflite) {
        return armnnTfLiteParser::ITfLiteParser::Create()->CreateNetworkFromBinary(bytes);
    }
    return armnnDeserializer::IDeserializer::Create()->CreateNetworkFromBinary(bytes);
}

lw_status load(const armnn_request &request, armnn_session &session, lw_error *error) {
    std::vector<std::string> messages;
    armnn::IOptimizedNetworkPtr optimised =
        armnn::Optimize(*parse(request), {request.device}, runtime().GetDeviceSpec(), {},
                        armnn::Optional<std::vector<std::string> &>(messages));
    std::string message = messages.empty() ? "it cannot load the model" : messages.front();
    if (!optimised || runtime().LoadNetwork(session.network, std::move(optimised), message) !=
                          armnn::Status::Success) {
        return LW_FAIL(error, LW_ERROR_BACKEND, "%s", message.c_str());
    }
    session.is_loaded = true;
    session.inputs.assign(request.inputs, request.inputs + request.input_count);
    for (size_t i = 0; i < request.output_count; i++) {
        armnn::TensorInfo info = runtime().GetOutputTensorInfo(session.network, request.outputs[i]);
        session.outputs.push_back(describe(info));
        LW_TRY(lw_array_allocate(&session.outputs.back(), error));
        session.bound.emplace_back(request.outputs[i],
                                   armnn::Tensor(info, session.outputs.back().data));
    }
    return LW_OK;
}

lw_status run(armnn_session &session, const lw_array *inputs, lw_error *error) {
    armnn::InputTensors bound;
    for (size_t i = 0; i < session.inputs.size(); i++) {
        armnn::TensorInfo info = runtime().GetInputTensorInfo(session.network, session.inputs[i]);
        lw_array wanted = describe(info);
        if (wanted.dtype != inputs[i].dtype ||
            lw_array_count(&wanted) != lw_array_count(&inputs[i])) {
            return LW_FAIL(error, LW_ERROR_BACKEND,
                           "Arm NN cannot resize inputs: number %zu must have %zu elements of %s",
                           i + 1, lw_array_count(&wanted), lw_dtype_name(wanted.dtype));
        }
        bound.emplace_back(session.inputs[i], armnn::ConstTensor(info, inputs[i].data));
    }
    if (runtime().EnqueueWorkload(session.network, bound, session.bound) !=
        armnn::Status::Success) {
        return LW_FAIL(error, LW_ERROR_BACKEND, "the run failed");
    }
    return LW_OK;
}

} // namespace

lw_status armnn_probe(const char **version, const char **devices, lw_error *error) {
    return guard(error, [&] {
        static const std::string known = [] {
            std::string list;
            for (const armnn::BackendId &id : runtime().GetDeviceSpec().GetSupportedBackends()) {
                list += (list.empty() ? "" : ", ") + id.Get();
            }
            return list;
        }();
        *version = ARMNN_VERSION;
        *devices = known.c_str();
        return known.empty() ? LW_FAIL(error, LW_ERROR_BACKEND,
                                       "Arm NN has no compute backend; on Debian, run `apt install "
                                       "libarmnn-cpuref-backend22`")
                             : LW_OK;
    });
}

lw_status armnn_open(const armnn_request *request, armnn_session **session, lw_error *error) {
    *session = nullptr;
    return guard(error, [&] {
        *session = new armnn_session;
        return load(*request, **session, error);
    });
}

lw_status armnn_run(armnn_session *session, const lw_array *inputs, const lw_array **outputs,
                    lw_error *error) {
    *outputs = session->outputs.data();
    return guard(error, [&] { return run(*session, inputs, error); });
}

void armnn_close(armnn_session *session) {
    if (session == nullptr) {
        return;
    }
    if (session->is_loaded) {
        runtime().UnloadNetwork(session->network);
    }
    for (lw_array &output : session->outputs) {
        lw_array_free(&output);
    }
    delete session;
}

/* Runs cases in the layout of ONNX's backend tests on the reference backend: a folder with
 * model.onnx, and test_data_set_0 with input_N.pb and output_N.pb.
 *
 * Usage: run-cases RELATIVE ABSOLUTE FOLDER... where the numbers are the tolerances for floats.
 * Prints a line for each folder: its path, a tab, "pass", "fail" or "unsupported", a tab, and why.
 */
#include "base/mapping.h"
#include "base/tensor_proto.h"
#include "ops/infer.h"

#include <layerwalk/backend.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct test_case {
    const char *folder;
    double relative;
    double absolute;
    lw_network *network;
    lw_arena arena;
} test_case;

static lw_status read_array(test_case *self, const char *stem, size_t index, lw_array *array,
                            lw_error *error) {
    const char *path =
        lw_arena_format(&self->arena, "%s/test_data_set_0/%s_%zu.pb", self->folder, stem, index);
    lw_bytes file = {0};
    LW_TRY(path != NULL ? lw_file_map(path, &file, error) : LW_NO_MEMORY(error));
    lw_bytes copy = {lw_arena_copy(&self->arena, file.data, file.size, 1), file.size};
    lw_file_unmap(&file);
    lw_tensor_proto tensor = {0};
    LW_TRY(lw_tensor_proto_read(copy, &self->arena, &tensor, error));
    *array = tensor.array;
    return LW_OK;
}

static lw_status feed_inputs(void *self, size_t sample, lw_array *inputs, lw_error *error) {
    (void)sample;
    test_case *test = self;
    for (size_t i = 0; i < lw_graph_input_count(lw_network_graph(test->network)); i++) {
        LW_TRY(read_array(test, "input", i, &inputs[i], error));
    }
    return LW_OK;
}

static lw_status check_inferred(void *self, const lw_layer *layer, lw_error *error) {
    (void)self;
    const lw_step *step = lw_layer_step(layer);
    if (lw_layer_problem(layer) != NULL) {
        return LW_FAIL(error, LW_ERROR_INVALID, "it ran despite: %s", lw_layer_problem(layer));
    }
    for (size_t i = 0; i < step->output_count; i++) {
        const lw_value *value = &step->outputs[i];
        if (!lw_shape_allows(lw_tensor_shape(value->tensor), &value->array.shape) ||
            lw_tensor_dtype(value->tensor) != value->array.dtype) {
            return LW_FAIL(error, LW_ERROR_INVALID, "%s contradicts its inferred type or shape",
                           lw_tensor_name(value->tensor));
        }
    }
    return LW_OK;
}

/* 16-bit results may be two steps off, since the expected ones round after every operation. */
static bool is_close(const test_case *self, const lw_array *actual, const lw_array *expected,
                     size_t index) {
    const lw_dtype_info *type = lw_dtype_describe(expected->dtype);
    if (type->is_integer) {
        return lw_array_get_int(actual, index) == lw_array_get_int(expected, index);
    }
    double a = lw_array_get(actual, index);
    double b = lw_array_get(expected, index);
    double relative = type->bits == 16 ? fmax(self->relative, 2 * type->epsilon) : self->relative;
    return a == b || (isnan(a) && isnan(b)) ||
           (isfinite(b) && fabs(a - b) <= self->absolute + relative * fabs(b));
}

static lw_status check_outputs(void *self, const lw_sample *sample, lw_error *error) {
    for (size_t i = 0; i < sample->output_count; i++) {
        const lw_array *actual = &sample->outputs[i].array;
        lw_array expected;
        LW_TRY(read_array(self, "output", i, &expected, error));
        if (actual->dtype != expected.dtype || !lw_shape_equal(&actual->shape, &expected.shape)) {
            return LW_FAIL(error, LW_ERROR_INVALID, "output %zu has the wrong type or shape", i);
        }
        for (size_t j = 0; j < lw_array_count(&expected); j++) {
            if (!is_close(self, actual, &expected, j)) {
                return LW_FAIL(error, LW_ERROR_INVALID, "output %zu has %.9g at %zu, expected %.9g",
                               i, lw_array_get(actual, j), j, lw_array_get(&expected, j));
            }
        }
    }
    return LW_OK;
}

/* The operator of an opaque layer, a note on types, or NULL if the case should run. */
static const char *why_unsupported(const lw_network *network) {
    const lw_graph *graph = lw_network_graph(network);
    for (size_t i = 0; i < lw_network_tensor_count(network); i++) {
        const lw_tensor *tensor = lw_network_tensor(network, i);
        bool is_edge = lw_tensor_producer(tensor) == NULL || lw_tensor_is_output(tensor);
        if (lw_tensor_graph(tensor) == graph && is_edge &&
            !lw_dtype_is_numeric(lw_tensor_dtype(tensor))) {
            return "not numeric";
        }
    }
    for (size_t i = 0; i < lw_network_layer_count(network); i++) {
        if (lw_layer_kind(lw_network_layer(network, i)) == LW_KIND_OPAQUE) {
            return lw_layer_source_op(lw_network_layer(network, i));
        }
    }
    return NULL;
}

static void run_case(test_case *self) {
    static const lw_visitor checker = {.layer = check_inferred, .end_sample = check_outputs};
    lw_error error = {0};
    const char *path = lw_arena_format(&self->arena, "%s/model.onnx", self->folder);
    lw_status status = lw_network_load(path, NULL, &self->network, &error);
    const char *reason = status == LW_OK ? why_unsupported(self->network) : NULL;
    if (reason != NULL) {
        printf("%s\tunsupported\t%s\n", self->folder, reason);
        return;
    }
    if (status == LW_OK) {
        lw_feed feed = {.sample_count = 1, .sample = feed_inputs, .self = self};
        status = lw_run(self->network, "reference", &feed, &checker, self, &error);
    }
    printf("%s\t%s\t%s\n", self->folder, status == LW_OK ? "pass" : "fail", error.message);
}

int main(int count, char **arguments) {
    for (int i = 3; i < count; i++) {
        test_case test = {
            .folder = arguments[i],
            .relative = strtod(arguments[1], NULL),
            .absolute = strtod(arguments[2], NULL),
        };
        run_case(&test);
        fflush(stdout);
        lw_network_free(test.network);
        lw_arena_free(&test.arena);
    }
    return count > 3 ? EXIT_SUCCESS : EXIT_FAILURE;
}

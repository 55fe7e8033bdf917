/* An MNN file as a whole: its tensors' names, its operators in order, and its outputs. */
#include "formats/mnn/convert/tables.h"

#include <string.h>

enum {
    NET_EXTRA_INFO = 2,
    NET_OUTPUT_NAMES = 4,
    NET_SOURCE = 6,
    NET_TENSOR_NAMES = 7,
    EXTRA_INFO_VERSION = 2,
    MOST_NET_FIELDS = 32,
    LATEST_ROOT = 256,
    /* A weight of one bit becomes a float, and is decoded on the way. */
    GROWTH = 64,
    SPARE_BYTES = 1 << 30,
};

/* There is no identifier. The root comes first, and has both operators and tensor names. */
static bool recognise(lw_bytes bytes) {
    lw_fb_file file = {.bytes = bytes};
    lw_fb_table net = lw_fb_root(&file);
    return net.at % 4 == 0 && net.at <= LATEST_ROOT && lw_fb_field_count(net) <= MOST_NET_FIELDS &&
           lw_fb_has(net, MNN_NET_OPERATORS) && lw_fb_has(net, NET_TENSOR_NAMES);
}

lw_status mnn_spend(mnn_reader *reader, size_t bytes) {
    if (bytes > reader->budget) {
        return LW_FAIL(reader->error, LW_ERROR_LIMIT,
                       "the model would expand to more than %d times its size and 1 GiB", GROWTH);
    }
    reader->budget -= bytes;
    return LW_OK;
}

static lw_status add_properties(mnn_reader *self) {
    static const char *const sources[] = {"Caffe", "TensorFlow", "TFLite", "ONNX", "TorchScript"};
    size_t source = (size_t)lw_fb_int(self->net, NET_SOURCE, LW_UINT8, 0);
    if (source < LW_COUNT(sources)) {
        LW_TRY(
            lw_builder_add_property(self->builder, "converted_from", sources[source], self->error));
    }
    lw_bytes version = lw_fb_bytes(lw_fb_child(self->net, NET_EXTRA_INFO), EXTRA_INFO_VERSION);
    if (version.size == 0) {
        return LW_OK;
    }
    const char *text = lw_arena_substring(&self->arena, version.data, version.size);
    return text != NULL ? lw_builder_add_property(self->builder, "mnn_version", text, self->error)
                        : LW_NO_MEMORY(self->error);
}

static lw_status count_operators(mnn_reader *self, lw_fb_table graph, unsigned field) {
    for (size_t i = 0; i < lw_fb_count(graph, field); i++) {
        LW_TRY(mnn_spend(self, sizeof(lw_layer)));
        const char *type = mnn_operator_type(lw_fb_child_at(graph, field, i), &self->arena);
        LW_TRY(type != NULL ? lw_builder_count_source_op(self->builder, type, self->error)
                            : LW_NO_MEMORY(self->error));
    }
    return lw_fb_status(&self->file, "MNN", self->error);
}

static lw_status mark_outputs(mnn_reader *self) {
    for (size_t i = 0; i < lw_fb_count(self->net, NET_OUTPUT_NAMES); i++) {
        const char *name = NULL;
        LW_TRY(mnn_read_name(self, self->net, NET_OUTPUT_NAMES, i, &name));
        mnn_slot *slot = lw_map_get(&self->names, name);
        if (slot != NULL) {
            slot->is_given_out = true;
        }
    }
    return LW_OK;
}

/* Old files name none; their outputs are the results that nothing uses. */
static lw_status add_outputs(mnn_reader *self) {
    size_t count = lw_fb_count(self->net, NET_OUTPUT_NAMES);
    for (size_t i = 0; i < count; i++) {
        const char *name = NULL;
        LW_TRY(mnn_read_name(self, self->net, NET_OUTPUT_NAMES, i, &name));
        LW_TRY(lw_builder_add_output(self->builder, name, self->error));
    }
    for (size_t i = 0; count == 0 && i < self->scope.slot_count; i++) {
        if (self->scope.slots[i].is_result && !self->scope.slots[i].is_used) {
            LW_TRY(lw_builder_add_output(self->builder, self->scope.slots[i].name, self->error));
        }
    }
    return LW_OK;
}

static lw_status read_net(mnn_reader *self) {
    self->net = lw_fb_root(&self->file);
    LW_TRY(lw_index_operators(&lw_format_mnn, &self->converters, self->error));
    LW_TRY(count_operators(self, self->net, MNN_NET_OPERATORS));
    for (size_t i = 0; i < lw_fb_count(self->net, MNN_NET_SUBGRAPHS); i++) {
        LW_TRY(count_operators(self, lw_fb_child_at(self->net, MNN_NET_SUBGRAPHS, i),
                               MNN_SUBGRAPH_OPERATORS));
    }
    LW_TRY(mnn_open_scope(self, self->net, NET_TENSOR_NAMES, MNN_NET_OPERATORS));
    LW_TRY(add_properties(self));
    LW_TRY(mark_outputs(self));
    LW_TRY(mnn_read_ranges(self));
    LW_TRY(mnn_read_operators(self, self->net, MNN_NET_OPERATORS));
    return add_outputs(self);
}

/* MNN itself may read the file for an operator that is opaque here. */
static lw_status map_weights(mnn_reader *reader) {
    const char *slash = strrchr(reader->source->path, '/');
    const char *name = lw_arena_format(&reader->arena, "%s.weight",
                                       slash != NULL ? slash + 1 : reader->source->path);
    LW_TRY(name != NULL ? lw_map_weights(reader->builder, reader->source, LW_NAMES(name),
                                         &reader->weights, &reader->weights_missing, reader->error)
                        : LW_NO_MEMORY(reader->error));
    reader->budget += reader->weights.size * GROWTH;
    return LW_OK;
}

static lw_status read_file(lw_builder *builder, const lw_model_file *file, lw_error *error) {
    mnn_reader self = {
        .builder = builder,
        .error = error,
        .source = file,
        .file = {.bytes = file->bytes},
        .budget = file->bytes.size * GROWTH + SPARE_BYTES,
    };
    lw_status status = map_weights(&self);
    status = status == LW_OK ? read_net(&self) : status;
    /* Damage is the cause of whatever else went wrong. */
    status = self.file.damaged ? lw_fb_status(&self.file, "MNN", error) : status;
    lw_map_free(&self.converters);
    lw_map_free(&self.names);
    lw_list_free(&self.foresight.facts);
    lw_arena_free(&self.foresight.arena);
    lw_arena_free(&self.arena);
    return status;
}

const lw_format lw_format_mnn = {
    .name = "mnn",
    .ports_go_by_name = true,
    .title = "MNN",
    .recognise = recognise,
    .read = read_file,
    .tables = mnn_tables,
    .has_weights_file = true,
};

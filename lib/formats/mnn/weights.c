/* Finding weights in the model or in its `.weight` file. */
#include "formats/mnn/weights.h"

#include <inttypes.h>

mnn_stored mnn_reread(mnn_stored bytes, lw_dtype dtype) {
    size_t count = lw_array_bytes(&bytes.array) * 8 / (size_t)lw_dtype_describe(dtype)->bits;
    bytes.array.dtype = dtype;
    bytes.array.shape = LW_SHAPE((int64_t)count);
    return bytes;
}

lw_ints mnn_external(mnn_op *op, unsigned field) {
    lw_array places = lw_fb_array(op->parameters, field, LW_INT64);
    return lw_draft_read_ints(&op->draft, &places);
}

mnn_stored mnn_find(mnn_op *op, lw_fb_table table, unsigned field, lw_dtype dtype, lw_ints external,
                    size_t part) {
    mnn_reader *reader = op->reader;
    mnn_stored found = {lw_fb_array(table, field, dtype), true, NULL};
    if (lw_array_count(&found.array) > 0) {
        return found;
    }
    found.array = (lw_array){dtype, LW_SHAPE(0), NULL};
    if (part + 1 >= external.count || external.values[part + 1] == 0) {
        return found;
    }
    found.missing = reader->weights_missing;
    size_t end = 0;
    for (size_t i = 0; found.missing == NULL && i <= part + 1; i++) {
        if ((uint64_t)external.values[i] > reader->weights.size - end) {
            lw_draft_try(&op->draft,
                         LW_FAIL(reader->error, LW_ERROR_FORMAT,
                                 "the weights file is cut short, or belongs to another model"));
            return found;
        }
        end += (size_t)external.values[i];
    }
    if (found.missing == NULL) {
        int64_t size = external.values[part + 1];
        found.array =
            (lw_array){LW_UINT8, LW_SHAPE(size), (void *)(reader->weights.data + end - size)};
    }
    return mnn_reread(found, dtype);
}

mnn_stored mnn_make(mnn_op *op, lw_dtype dtype, size_t count) {
    mnn_stored made = {{dtype, LW_SHAPE((int64_t)count), NULL}, false, NULL};
    size_t size = (size_t)lw_dtype_describe(dtype)->bits / 8;
    if (op->draft.status == LW_OK &&
        lw_draft_try(&op->draft,
                     mnn_spend(op->reader, count <= SIZE_MAX / size ? count * size : SIZE_MAX))) {
        made.array.data = lw_draft_scratch(&op->draft, count, size);
    }
    made.array.shape.dims[0] = made.array.data != NULL ? (int64_t)count : 0;
    return made;
}

mnn_stored mnn_convert(mnn_op *op, mnn_stored stored, lw_dtype dtype) {
    if (stored.array.data == NULL || stored.array.dtype == dtype) {
        stored.array.dtype = dtype;
        return stored;
    }
    mnn_stored made = mnn_make(op, dtype, lw_array_count(&stored.array));
    if (made.array.data != NULL) {
        lw_array_copy(&made.array, 0, &stored.array, 0, lw_array_count(&made.array));
    }
    return made;
}

lw_tensor_spec mnn_weight(mnn_op *op, mnn_stored stored, lw_shape shape) {
    lw_tensor_spec spec = {.dtype = stored.array.dtype, .shape = shape};
    int64_t count = lw_shape_count(&shape);
    if (count == 0) {
        spec.data = "";
    } else if (stored.array.data == NULL) {
        spec.missing = stored.missing != NULL ? stored.missing : "it was stripped from the file";
        spec.fingerprint = stored.missing != NULL ? LW_FINGERPRINT_NONE : LW_FINGERPRINT_STRIPPED;
    } else if (count == (int64_t)lw_array_count(&stored.array)) {
        spec.data = stored.array.data;
        spec.borrow = stored.is_mapped;
    } else if (op->draft.status == LW_OK) {
        op->draft.status = LW_FAIL(op->draft.error, LW_ERROR_FORMAT,
                                   "the file is damaged: a weight of \"%s\" needs %" PRId64
                                   " elements and has %zu",
                                   op->draft.name, count, lw_array_count(&stored.array));
    }
    return spec;
}

const char *mnn_add_weight(mnn_op *op, const char *role, mnn_stored stored, lw_shape shape) {
    return lw_draft_add_constant(&op->draft, role, mnn_weight(op, stored, shape));
}

/* Arrays by tensor and trial. */
#include "replay/memo.h"

#include <stdlib.h>

/* Past this, outputs are simulated one by one, which is only slower. */
static const size_t most_bytes = (size_t)256 << 20;

typedef struct entry {
    lw_array trials[LW_TRIALS + 1];
} entry;

void lw_memo_free(lw_memo *memo) {
    for (size_t i = 0; i < memo->entries.count; i++) {
        for (unsigned trial = 0; trial <= LW_TRIALS; trial++) {
            lw_array_free(&((entry *)memo->entries.items)[i].trials[trial]);
        }
    }
    lw_list_free(&memo->entries);
    free(memo->places);
    *memo = (lw_memo){0};
}

lw_status lw_memo_open(lw_memo *memo, const lw_network *network, lw_memo_key key, lw_error *error) {
    if (memo->places != NULL && key.sample == memo->key.sample &&
        key.storage == memo->key.storage && key.precision == memo->key.precision) {
        return LW_OK;
    }
    lw_memo_free(memo);
    memo->key = key;
    memo->places = calloc(lw_network_tensor_count(network) + 1, sizeof *memo->places);
    return memo->places != NULL ? LW_OK : LW_NO_MEMORY(error);
}

static lw_array *slot_of(const lw_memo *memo, unsigned trial, const lw_tensor *tensor) {
    size_t place = memo->places[lw_tensor_id(tensor)];
    return place > 0 && trial <= LW_TRIALS
               ? &((entry *)memo->entries.items)[place - 1].trials[trial]
               : NULL;
}

lw_status lw_memo_keep(lw_memo *memo, unsigned trial, const lw_tensor *tensor,
                       const lw_array *array, lw_error *error) {
    if (!lw_dtype_is_numeric(array->dtype) || memo->bytes + lw_array_bytes(array) > most_bytes) {
        return LW_OK;
    }
    if (memo->places[lw_tensor_id(tensor)] == 0) {
        LW_TRY(lw_list_push(&memo->entries, &(entry){0}, sizeof(entry), error));
        memo->places[lw_tensor_id(tensor)] = memo->entries.count;
    }
    lw_array *slot = slot_of(memo, trial, tensor);
    if (slot == NULL || slot->data != NULL) {
        return LW_OK;
    }
    memo->bytes += lw_array_bytes(array);
    return lw_array_convert(array, array->dtype, slot, error);
}

const lw_array *lw_memo_find(const lw_memo *memo, unsigned trial, const lw_tensor *tensor) {
    const lw_array *slot = slot_of(memo, trial, tensor);
    return slot != NULL && slot->data != NULL ? slot : NULL;
}

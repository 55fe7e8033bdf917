/* Finding a dump's layout and its type of 16 bits, once for all its files. Under the wrong ones,
 * nearly every layer's result is unlike what the reference makes of that layer's inputs. */
#include "jobs/import/saved.h"
#include "replay/limits.h"

typedef struct tally {
    const lw_saved_set *set;
    size_t misses;
    size_t most_misses; /* Counting stops beyond this. */
} tally;

typedef struct search {
    lw_saved_set *set;
    lw_conventions first; /* What is assumed if nothing speaks against it. */
    bool is_layout_stated;
    bool has_raw;
    lw_conventions best;
    size_t most_misses; /* That the next candidate may have. */
    size_t best_misses;
} search;

static lw_status count_miss(void *context, const lw_tensor *tensor, const lw_array *expected,
                            const lw_saved *saved) {
    tally *self = context;
    lw_reading reading;
    if (saved != NULL && (!lw_saved_fits(self->set, saved, tensor, &reading) ||
                          lw_reading_distance(&reading, expected) > lw_unlike_distance)) {
        self->misses++;
    }
    return self->misses > self->most_misses ? LW_STOP : LW_OK;
}

/* Nothing is computed from an input that cannot be read, so nothing would seem to miss. */
static lw_status count_unread_inputs(tally *self) {
    const lw_saved_set *set = self->set;
    for (size_t i = 0; i < set->arrays.count; i++) {
        lw_saved *saved = lw_saved_at(set, i);
        if (saved->tensor != NULL && saved->tensor->role == LW_TENSOR_INPUT) {
            lw_reading reading;
            LW_TRY(lw_saved_load(set, saved));
            bool fits = lw_saved_fits(set, saved, saved->tensor, &reading);
            lw_saved_unload(saved);
            self->misses += fits ? 0 : set->arrays.count + 2;
        }
    }
    return LW_OK;
}

static lw_status try_conventions(search *self, lw_conventions conventions) {
    if (self->best_misses == 0) {
        return LW_OK;
    }
    tally count = {self->set, 0, self->most_misses};
    self->set->conventions = conventions;
    LW_TRY(count_unread_inputs(&count));
    LW_TRY(count.misses == 0 ? lw_follow_dump(self->set, count_miss, &count) : LW_OK);
    if (count.misses <= self->most_misses && count.misses < self->best_misses) {
        self->best = conventions;
        self->best_misses = count.misses;
    }
    return LW_OK;
}

/* The caller supplies the inputs, often in a plain layout where the device has its own. */
static lw_status try_layout(search *self, const lw_memory_layout *layout, lw_dtype half) {
    const lw_memory_layout *model = self->set->model_layout;
    LW_TRY(try_conventions(self, (lw_conventions){layout, layout, half}));
    if (layout != model) {
        LW_TRY(try_conventions(self, (lw_conventions){layout, model, half}));
    }
    const lw_memory_layout *other = lw_plain_layout(!model->channels_last);
    return layout->multiple > 1 ? try_conventions(self, (lw_conventions){layout, other, half})
                                : LW_OK;
}

static lw_status try_all(search *self, lw_dtype half) {
    LW_TRY(try_layout(self, self->first.layout, half));
    for (size_t i = 0; !self->is_layout_stated && lw_memory_layout_at(i) != NULL; i++) {
        const lw_memory_layout *layout = lw_memory_layout_at(i);
        LW_TRY(layout != self->first.layout ? try_layout(self, layout, half) : LW_OK);
    }
    return LW_OK;
}

/* Whether the files leave nothing to find. That is so if all state their shapes, and either none
 * has four axes or the first whose shape tells the layouts apart has the model's. */
static lw_status is_settled(search *self, bool *settled) {
    lw_saved_set *set = self->set;
    *settled = true;
    for (size_t i = 0; i < set->arrays.count; i++) {
        const lw_saved *saved = lw_saved_at(set, i);
        *settled = *settled && (saved->tensor == NULL || saved->form == LW_SAVED_TYPED);
        self->has_raw |= saved->tensor != NULL && saved->form == LW_SAVED_RAW;
    }
    bool is_in_doubt = self->is_layout_stated;
    for (size_t i = 0; *settled && !self->is_layout_stated && i < set->arrays.count; i++) {
        lw_saved *saved = lw_saved_at(set, i);
        const lw_tensor *tensor = saved->tensor;
        if (tensor == NULL || tensor->producer == NULL || tensor->array.shape.rank != 4) {
            continue;
        }
        LW_TRY(lw_saved_load(set, saved));
        lw_reading as_other;
        set->conventions.layout = lw_plain_layout(!set->model_layout->channels_last);
        bool is_telling = lw_saved_fits(set, saved, tensor, &as_other) &&
                          !lw_is_rearranged(&as_other.arrangement);
        set->conventions = self->first;
        lw_saved_unload(saved);
        if (is_telling && !tensor->is_output) {
            return LW_OK;
        }
        is_in_doubt |= !is_telling;
    }
    *settled = *settled && !is_in_doubt;
    return LW_OK;
}

lw_status lw_find_conventions(lw_saved_set *set, bool is_layout_stated,
                              const lw_memory_layout **rival) {
    search self = {set, set->conventions, is_layout_stated, .most_misses = SIZE_MAX - 1,
                   .best_misses = SIZE_MAX};
    bool settled = false;
    LW_TRY(is_settled(&self, &settled));
    if (settled) {
        return LW_OK;
    }
    LW_TRY(try_conventions(&self, self.first));
    size_t first_misses = self.best_misses;
    bool may_be_bfloat = self.has_raw && set->numerics.storage == LW_DTYPE_UNKNOWN;
    /* Wrong conventions fail within a few layers, so a small allowance of misses is cheap. */
    for (size_t most = 0; most <= LW_MOST_UNLIKE_TENSORS && most / 2 < self.best_misses &&
                          self.best_misses == first_misses;
         most = 2 * most + 1) {
        self.most_misses = most;
        LW_TRY(try_all(&self, self.first.half));
        LW_TRY(may_be_bfloat ? try_all(&self, LW_BFLOAT16) : LW_OK);
    }
    bool excuses_one =
        self.best.layout != self.first.layout && first_misses - self.best_misses == 1;
    *rival = excuses_one ? self.best.layout : NULL;
    set->conventions = excuses_one ? self.first : self.best;
    return LW_OK;
}

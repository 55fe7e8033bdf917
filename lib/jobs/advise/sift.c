/* A run for each source of error would take time that grows with the square of a model's depth. So
 * where there are many, neighbours are measured together, and the costliest groups are halved until
 * they are single sources. The members of the other groups get equal shares of their cost. */
#include "jobs/advise/study.h"

#include "base/arrays.h"
#include "replay/limits.h"

#include <math.h>
#include <string.h>

/* A group is measured by the experiment of its first member. */
typedef struct sieve {
    lw_study *study;
    lw_experiment *experiments;
    size_t count;
    double *sorted; /* Room for the costs of the groups. */
} sieve;

static size_t size_of_group(const sieve *self, size_t first) {
    return self->experiments[first].selection.only_count;
}

static double cost_of_group(const sieve *self, size_t first) {
    return lw_relative_square(self->study, self->experiments[first].errors);
}

static void start_group(const sieve *self, size_t first, size_t size) {
    lw_experiment *experiment = &self->experiments[first];
    experiment->selection.only_count = size;
    experiment->is_idle = false;
    memset(experiment->errors, 0, self->study->output_count * sizeof *experiment->errors);
}

/* A source that overflows stays alone, since it would hide the cost of its neighbours. */
static void form_groups(const sieve *self) {
    const bool *overflows = self->study->overflows;
    size_t usual = (self->count + LW_GROUPS - 1) / LW_GROUPS;
    for (size_t first = 0, size = 0; first < self->count; first += size) {
        size = 1;
        while (!overflows[first] && size < usual && first + size < self->count &&
               !overflows[first + size]) {
            size++;
        }
        start_group(self, first, size);
    }
}

/* False if the costliest are all single sources. */
static bool halve_the_costliest(const sieve *self) {
    size_t groups = 0;
    for (size_t first = 0; first < self->count; first += size_of_group(self, first)) {
        self->sorted[groups++] = self->study->overflows[first] ? 0 : cost_of_group(self, first);
    }
    lw_sort_reals(self->sorted, groups);
    double least = self->sorted[groups > LW_HALVED_GROUPS ? groups - LW_HALVED_GROUPS : 0];
    size_t halved = 0;
    for (size_t first = 0, size = 0; first < self->count; first += size) {
        size = size_of_group(self, first);
        double cost = cost_of_group(self, first);
        if (size > 1 && cost >= least && cost > 0 && halved < LW_HALVED_GROUPS) {
            start_group(self, first, size / 2);
            start_group(self, first + size / 2, size - size / 2);
            halved++;
        }
    }
    return halved > 0;
}

/* Only single sources are measured on later samples. */
static void share_costs(const sieve *self) {
    for (size_t first = 0, size = 0; first < self->count; first += size) {
        size = size_of_group(self, first);
        const double *errors = self->experiments[first].errors;
        for (size_t i = first + size; i-- > first;) {
            lw_experiment *member = &self->experiments[i];
            member->selection.only_count = 1;
            member->is_idle = size > 1;
            for (size_t output = 0; output < self->study->output_count; output++) {
                member->errors[output] = errors[output] / (double)size;
            }
        }
    }
}

static void make_all_idle(const sieve *self) {
    for (size_t i = 0; i < self->count; i++) {
        self->experiments[i].is_idle = true;
    }
}

lw_status lw_sift_sources(lw_study *study, lw_experiment *experiments) {
    sieve self = {study, experiments, study->scheme.source_count, NULL};
    self.sorted = lw_arena_alloc(study->arena, self.count, sizeof *self.sorted);
    LW_TRY(self.sorted != NULL ? LW_OK : LW_NO_MEMORY(study->error));
    make_all_idle(&self);
    form_groups(&self);
    size_t most_rounds = 2 * (size_t)ceil(log2((double)self.count / LW_GROUPS));
    size_t rounds = 0;
    do {
        LW_TRY(lw_run_experiments(study, experiments, self.count));
        make_all_idle(&self);
    } while (rounds++ < most_rounds && halve_the_costliest(&self));
    share_costs(&self);
    return LW_OK;
}

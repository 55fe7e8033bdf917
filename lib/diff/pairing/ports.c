/* The caller's view: which input and which output of one twin is which of the other. Those of one
 * name are the same. Their layouts may differ only as their shapes or the formats account for. */
#include "canon/boundary.h"
#include "diff/pairing/twins.h"

#include <math.h>
#include <string.h>

void lw_share_steps(lw_spot *a, lw_spot *b) {
    if (lw_shares_codes(&a->steps, a->recorded->dtype, &b->steps, b->recorded->dtype)) {
        a->steps = b->steps = a->steps.holds_codes ? a->steps : b->steps;
    }
}

static bool are_namesakes(const lw_spot *a, const lw_spot *b) {
    return strcmp(a->recorded->name, b->recorded->name) == 0;
}

/* Without values, or with other sizes, they are taken as they lie. */
static lw_status measure_ports(lw_twins *self, const lw_spot *host, lw_spot *guest,
                               lw_match *match) {
    *match = (lw_match){.guest = guest, .distance = INFINITY};
    if (host->value == NULL || guest->value == NULL ||
        lw_shape_count(&host->value->shape) != lw_shape_count(&guest->value->shape)) {
        return LW_OK;
    }
    lw_orders orders = lw_boundary_orders(&guest->value->shape, &host->value->shape,
                                          self->layouts_differ || !self->has_models);
    const lw_network *networks[] = {self->guest->party->network, self->host->party->network};
    if (self->has_models && !self->layouts_differ && host->recorded->producer != NULL &&
        !lw_declares_order(networks, guest->declared, host->declared, orders.items[0])) {
        orders = (lw_orders){.count = 1};
    }
    return lw_measure_match(self, host, guest, &orders, match);
}

static void note_layout(lw_twins *self, const lw_link *link, const char *what) {
    const lw_spot *b = link->spots[LW_SIDE_B];
    bool is_input = b->recorded->producer == NULL;
    lw_axis_order to_b =
        self->host->side == LW_SIDE_B ? link->order : lw_order_inverse(link->order);
    if (b->value == NULL || to_b.rank != b->value->shape.rank ||
        lw_moves_no_element(to_b, &b->value->shape)) {
        return;
    }
    lw_axis_order needed = is_input ? to_b : lw_order_inverse(to_b);
    lw_text axes = {0};
    for (int axis = 0; axis < needed.rank; axis++) {
        lw_text_format(&axes, "%s%d", axis > 0 ? ", " : "", needed.of[axis]);
    }
    lw_diff_note(self->inquiry->storage,
                 "%s \"%s\" of b has another layout: transpose %s by [%s] to get %s.", what,
                 b->recorded->name, is_input ? "a's" : "it", lw_text_string(&axes),
                 is_input ? "it" : "a's");
    lw_text_free(&axes);
}

/* A run may hold its inputs as it rounded them. */
static lw_status has_same_elements(lw_twins *self, const lw_link *link, bool *same) {
    const lw_recorded_value *values[] = {link->spots[0]->value, link->spots[1]->value};
    lw_array arrays[2];
    lw_status status = lw_read_pair(self, link, values, arrays);
    const lw_dtype_info *type = lw_dtype_describe(lw_precision_of_runs(self));
    *same = status == LW_OK && lw_shape_equal(&arrays[0].shape, &arrays[1].shape);
    size_t count = *same && arrays[0].dtype != LW_STRING ? lw_array_count(&arrays[0]) : 0;
    for (size_t i = 0; *same && i < count; i++) {
        double a = lw_array_get(&arrays[0], i);
        double b = lw_array_get(&arrays[1], i);
        *same =
            a == b || fmin(lw_steps_excess(&link->spots[1]->steps, a, b),
                           lw_steps_excess(&link->spots[0]->steps, b, a)) <=
                          type->epsilon * fabs(a) + lw_dtype_describe(self->precision)->smallest;
    }
    lw_array_free(&arrays[0]);
    lw_array_free(&arrays[1]);
    return status;
}

static bool is_free_input(const lw_spot *spot) {
    return spot->recorded->producer == NULL && lw_is_outermost(spot) && spot->link == NULL &&
           !spot->is_barred && (spot->declared != NULL || spot->value != NULL);
}

/* Inputs of other names are known by their values. */
static lw_status try_inputs(lw_twins *self, lw_spot *host, lw_spot *guest) {
    lw_steps stated[] = {host->steps, guest->steps};
    lw_share_steps(host, guest);
    lw_match match;
    LW_TRY(measure_ports(self, host, guest, &match));
    if (!are_namesakes(host, guest) && !lw_is_match(self, match.distance)) {
        host->steps = stated[0];
        guest->steps = stated[1];
        return LW_OK;
    }
    lw_link *link = NULL;
    LW_TRY(lw_add_link(self, host, guest, match.order, LW_PAIRED_BY_VALUES, &link));
    note_layout(self, link, "Input");
    return lw_align(self, link);
}

/* A twin's inputs are the first in its order. */
static size_t count_given(const lw_twin *twin) {
    size_t count = 0;
    while (count < twin->count && twin->order[count]->recorded->producer == NULL) {
        count++;
    }
    return count;
}

static const lw_spot *find_free_input(const lw_twin *twin) {
    for (size_t place = 0, count = count_given(twin); place < count; place++) {
        if (is_free_input(twin->order[place]) && twin->order[place]->value != NULL) {
            return twin->order[place];
        }
    }
    return NULL;
}

lw_status lw_link_inputs(lw_twins *self) {
    size_t counts[] = {count_given(self->host), count_given(self->guest)};
    for (int by_name = 1; by_name >= 0; by_name--) {
        for (size_t i = 0; i < counts[0] * counts[1]; i++) {
            lw_spot *host = self->host->order[i / counts[1]];
            lw_spot *guest = self->guest->order[i % counts[1]];
            bool is_open = is_free_input(host) && is_free_input(guest);
            LW_TRY(is_open && (!by_name || are_namesakes(host, guest))
                       ? try_inputs(self, host, guest)
                       : LW_OK);
        }
    }
    const lw_spot *left[] = {find_free_input(&self->sides[0]), find_free_input(&self->sides[1])};
    if (left[0] != NULL && left[1] != NULL) {
        return lw_refuse_inputs(self->inquiry,
                                (const lw_recorded_value *[]){left[0]->value, left[1]->value},
                                "other values or another size");
    }
    for (lw_side side = LW_SIDE_A; side <= LW_SIDE_B; side++) {
        if (left[side] != NULL) {
            lw_diff_note(self->inquiry->storage, "Only run %s has input \"%s\".",
                         lw_side_name(side), left[side]->recorded->name);
        }
    }
    return LW_OK;
}

lw_status lw_check_inputs(lw_twins *self) {
    for (size_t place = 0, count = count_given(self->host); place < count; place++) {
        const lw_spot *host = self->host->order[place];
        const lw_spot *guest = host->link != NULL ? lw_guest_of(self, host->link) : NULL;
        bool same = true;
        if (guest != NULL && guest->value != NULL && host->value != NULL &&
            guest->value->role == LW_VALUE_INPUT && host->value->role == LW_VALUE_INPUT) {
            LW_TRY(has_same_elements(self, host->link, &same));
        }
        if (!same) {
            const lw_recorded_value *values[] = {host->link->spots[0]->value,
                                                 host->link->spots[1]->value};
            return lw_refuse_inputs(self->inquiry, values, "other values or another size");
        }
    }
    return LW_OK;
}

static bool is_free_output(const lw_spot *spot) {
    return spot->recorded->is_output && !spot->is_barred &&
           (spot->shown == NULL || !spot->shown->is_port);
}

static size_t position_of(const lw_tensor *output) {
    size_t position = 0;
    while (lw_graph_output(output->graph, position) != output) {
        position++;
    }
    return position;
}

/* How many of the twins have callers who take outputs by position, and never see their names. */
static int count_nameless(const lw_twins *self) {
    return self->has_models ? self->outlines[0].network->outputs_go_by_place +
                                  self->outlines[1].network->outputs_go_by_place
                            : 0;
}

/* Whether a caller who swaps the files takes one output for the other. */
static bool are_one_to_caller(const lw_twins *self, const lw_spot *host, const lw_spot *guest) {
    if (count_nameless(self) == 0) {
        return are_namesakes(host, guest);
    }
    return count_nameless(self) == 2 && position_of(host->declared) == position_of(guest->declared);
}

static void note_name_and_place(lw_twins *self, const lw_link *link) {
    const lw_tensor *a = link->spots[LW_SIDE_A]->declared;
    const lw_tensor *b = link->spots[LW_SIDE_B]->declared;
    bool has_order = !self->outlines[0].network->ports_go_by_name &&
                     !self->outlines[1].network->ports_go_by_name;
    if (strcmp(a->name, b->name) != 0 && count_nameless(self) == 0) {
        lw_diff_note(self->inquiry->storage, "Output \"%s\" of a is \"%s\" in b.", a->name,
                     b->name);
    }
    if (has_order && position_of(a) != position_of(b)) {
        lw_diff_note(self->inquiry->storage, "Output \"%s\" is number %zu in a and %zu in b.",
                     a->name, position_of(a), position_of(b));
    }
}

static lw_status link_ports(lw_twins *self, lw_spot *host, const lw_match *match) {
    lw_link *link = host->link;
    lw_spot *guest = match->guest;
    bool is_known = link != NULL && link == guest->link;
    if (is_known && isfinite(match->distance) && link->pairing != LW_PAIRED_BY_MAPPING) {
        lw_axis_order between = lw_order_then(lw_order_inverse(link->order), match->order);
        is_known = between.rank == 0 || lw_moves_no_element(between, &host->value->shape);
    }
    if (!is_known) {
        LW_TRY(lw_add_link(self, host, guest, match->order, LW_PAIRED_BY_STRUCTURE, &link));
        LW_TRY(lw_align(self, link));
    }
    link->is_port = true;
    note_layout(self, link, "Output");
    if (self->has_models) {
        note_name_and_place(self, link);
    }
    return LW_OK;
}

/* The ways in which two outputs are found to be one, in the order in which they are tried. */
typedef enum kinship {
    BY_CALLER,
    BY_LINK,
    BY_VALUES,
    BY_SIZE,
    BY_ELIMINATION,
    KINSHIP_COUNT,
} kinship;

static size_t count_free(const lw_list *outputs) {
    size_t count = 0;
    for (size_t i = 0; i < outputs->count; i++) {
        count += is_free_output(((lw_spot **)outputs->items)[i]);
    }
    return count;
}

static lw_status link_output(lw_twins *self, lw_spot *host, const lw_list *guests, kinship how) {
    lw_match best = {.distance = INFINITY};
    for (size_t i = 0; i < guests->count; i++) {
        lw_spot *guest = ((lw_spot **)guests->items)[i];
        if (!is_free_output(guest) || (how == BY_CALLER && !are_one_to_caller(self, host, guest)) ||
            (how == BY_LINK && (host->link == NULL || host->link != guest->link))) {
            continue;
        }
        lw_match next;
        LW_TRY(measure_ports(self, host, guest, &next));
        bool qualifies = how == BY_VALUES ? lw_is_match(self, next.distance)
                                          : how != BY_SIZE || isfinite(next.distance);
        best = qualifies && (best.guest == NULL || next.distance < best.distance) ? next : best;
    }
    return best.guest != NULL ? link_ports(self, host, &best) : LW_OK;
}

static lw_status list_outputs(lw_twins *self, const lw_twin *twin, lw_list *outputs) {
    for (size_t place = 0; place < twin->count; place++) {
        lw_spot *spot = twin->order[place];
        bool is_mapped = spot->link != NULL && spot->link->pairing == LW_PAIRED_BY_MAPPING;
        if (spot->recorded->is_output && is_mapped) {
            spot->link->is_port = true;
        }
        LW_TRY(is_free_output(spot) ? lw_list_push(outputs, &spot, sizeof spot, self->error)
                                    : LW_OK);
    }
    return LW_OK;
}

lw_status lw_link_outputs(lw_twins *self) {
    lw_list hosts = {0};
    lw_list guests = {0};
    lw_status status = list_outputs(self, self->host, &hosts);
    status = status == LW_OK ? list_outputs(self, self->guest, &guests) : status;
    for (kinship how = BY_CALLER; how < KINSHIP_COUNT; how++) {
        bool is_guess = how == BY_ELIMINATION && count_free(&hosts) + count_free(&guests) > 2;
        for (size_t i = 0; status == LW_OK && !is_guess && i < hosts.count; i++) {
            lw_spot *host = ((lw_spot **)hosts.items)[i];
            status = is_free_output(host) ? link_output(self, host, &guests, how) : LW_OK;
        }
    }
    lw_list_free(&hosts);
    lw_list_free(&guests);
    return status;
}

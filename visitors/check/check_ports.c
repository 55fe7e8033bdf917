/* Holding the inputs and outputs of a layer or a graph against what is stated of them. */
#include "checker.h"
#include "spelling.h"

#include <string.h>

typedef struct port {
    lw_ports ports;
    const lw_stated_tensor *stated;
    size_t index;
    const lw_tensor *tensor;
} port;

/* Starts the next verdict's field with the sub-graph that the ports belong to, if any. */
static lw_judge *about_ports(lw_checker *self, lw_ports ports) {
    if (ports.graph != NULL && lw_graph_owner(ports.graph) != NULL) {
        lw_text_format(&self->judge.field, "%s ", lw_graph_role(ports.graph));
    }
    lw_text_append(&self->judge.field, lw_ports_word(ports));
    return &self->judge;
}

static lw_judge *about_port(lw_checker *self, const port *at) {
    lw_judge *judge = about_ports(self, at->ports);
    if (at->stated->index == LW_PORT_BY_NAME) {
        lw_text_format(&judge->field, " \"%s\"", at->stated->name);
    } else if (at->stated->index == LW_PORT_BY_ROLE) {
        lw_text_format(&judge->field, " %s", at->stated->role);
    } else {
        lw_text_format(&judge->field, " %zu", at->index);
    }
    return judge;
}

/* The tensor before any layers that only change how numbers are held. */
static const lw_tensor *as_stored(const lw_tensor *tensor) {
    for (const lw_layer *layer = lw_tensor_producer(tensor);
         layer != NULL &&
         (lw_layer_kind(layer) == LW_KIND_DEQUANTISE || lw_layer_kind(layer) == LW_KIND_CAST ||
          lw_layer_kind(layer) == LW_KIND_COPY);
         layer = lw_tensor_producer(tensor)) {
        tensor = lw_layer_input(layer, 0);
    }
    return tensor;
}

static void check_word(lw_judge *judge, const lw_pattern *pattern, int64_t value, const char *word,
                       bool is_known) {
    bool holds = lw_pattern_allows(pattern, value);
    if (!holds) {
        lw_text_pattern(&judge->expected, pattern, "");
        lw_text_append(&judge->actual, word);
    }
    lw_judge_doubtful(judge, holds, is_known);
}

static void check_dtype(lw_judge *judge, const lw_pattern *pattern, const lw_tensor *tensor) {
    lw_dtype dtype = lw_tensor_dtype(tensor);
    check_word(judge, pattern, dtype, lw_dtype_name(dtype), dtype != LW_DTYPE_UNKNOWN);
}

static void check_flag(lw_judge *judge, const lw_pattern *pattern, bool flag) {
    check_word(judge, pattern, flag, flag ? "true" : "false", true);
}

static void check_shape(lw_checker *self, const lw_pattern *pattern, const lw_shape *shape) {
    lw_values dims = lw_values_of_ints(shape->dims, shape->rank > 0 ? (size_t)shape->rank : 0);
    dims.network = self->network;
    dims.are_dimensions = true;
    dims.is_unknown = shape->rank < 0;
    if (!lw_pattern_matches(pattern, &dims)) {
        lw_text_shape(&self->judge.actual, self->network, shape);
    }
    lw_judge_values(&self->judge, "", pattern, &dims);
}

/* It holds if it does for the producer, or for one of the users. */
static void check_neighbours(lw_judge *judge, const lw_stated_aspect *stated,
                             const lw_tensor *tensor, bool are_users) {
    const lw_layer *producer = lw_tensor_producer(tensor);
    size_t count = are_users ? lw_tensor_user_count(tensor) : producer != NULL;
    bool holds = false;
    for (size_t i = 0; !holds && i < count; i++) {
        const lw_layer *layer = are_users ? lw_tensor_user(tensor, i) : producer;
        holds = stated->text != NULL ? lw_glob_matches(stated->text, lw_layer_name(layer))
                                     : lw_pattern_allows(stated->pattern, lw_layer_kind(layer));
        lw_text_append(&judge->actual, i > 0 ? " and " : "");
        lw_text_append(&judge->actual, stated->text != NULL ? lw_layer_name(layer)
                                                            : lw_kind_name(lw_layer_kind(layer)));
    }
    lw_text_append(&judge->actual, count == 0 ? "absent" : "");
    if (stated->text != NULL) {
        lw_text_append(&judge->expected, stated->text);
    } else {
        lw_text_pattern(&judge->expected, stated->pattern, "");
    }
    lw_judge_verdict(judge, holds);
}

static void check_absent(lw_judge *judge, const lw_pattern *pattern, const char *word,
                         bool is_known) {
    lw_text_append(&judge->actual, word);
    lw_text_pattern(&judge->expected, pattern, "");
    lw_judge_doubtful(judge, false, is_known);
}

/* The layer that quantises or dequantises a tensor, as in ONNX's QDQ form: the one that it comes
 * from, or else its only user. NULL if there is none. */
static const lw_layer *find_quantiser(const lw_tensor *tensor) {
    const lw_layer *layer = lw_tensor_producer(tensor);
    while (layer != NULL &&
           (lw_layer_kind(layer) == LW_KIND_CAST || lw_layer_kind(layer) == LW_KIND_COPY)) {
        layer = lw_tensor_producer(lw_layer_input(layer, 0));
    }
    if (layer != NULL &&
        (lw_layer_kind(layer) == LW_KIND_DEQUANTISE || lw_layer_kind(layer) == LW_KIND_QUANTISE)) {
        return layer;
    }
    layer = lw_tensor_user_count(tensor) == 1 ? lw_tensor_user(tensor, 0) : NULL;
    return layer != NULL && lw_layer_kind(layer) == LW_KIND_QUANTISE &&
                   lw_layer_input(layer, 0) == tensor
               ? layer
               : NULL;
}

static void check_quantiser(lw_judge *judge, const lw_stated_aspect *stated,
                            const lw_layer *layer) {
    const lw_descriptor *descriptor = lw_layer_descriptor(layer);
    int64_t number = 0; /* A zero point that is left out. */
    lw_values values = lw_values_of_ints(&number, 1);
    size_t place = stated->aspect == LW_ASPECT_SCALES ? 1 : 2;
    const lw_tensor *given =
        place < lw_layer_input_count(layer) ? lw_layer_input(layer, place) : NULL;
    if (stated->aspect == LW_ASPECT_AXIS) {
        number = lw_field_named(descriptor, "axis").integer;
    } else if (given != NULL && lw_tensor_constant(given) != NULL) {
        values.array = *lw_tensor_constant(given);
    } else {
        values.is_unknown = given != NULL;
    }
    lw_judge_values(judge, "", stated->pattern, &values);
}

static void check_quantisation(lw_judge *judge, const lw_stated_aspect *stated,
                               const lw_tensor *tensor) {
    const lw_quantisation *codes = lw_tensor_quantisation(tensor);
    if (codes == NULL && find_quantiser(tensor) != NULL) {
        check_quantiser(judge, stated, find_quantiser(tensor));
        return;
    }
    if (codes == NULL) {
        check_absent(judge, stated->pattern, "absent", true);
        return;
    }
    int64_t axis = codes->axis;
    lw_values values = lw_values_of_ints(&axis, 1);
    if (stated->aspect == LW_ASPECT_SCALES) {
        values = lw_values_of_reals(codes->scales.values, codes->scales.count);
    } else if (stated->aspect == LW_ASPECT_ZERO_POINTS) {
        values = lw_values_of_ints(codes->zero_points.values, codes->zero_points.count);
    }
    lw_judge_values(judge, "", stated->pattern, &values);
}

static void check_bytes(lw_judge *judge, const lw_pattern *pattern, const lw_tensor *tensor) {
    lw_array array = {lw_tensor_dtype(tensor), *lw_tensor_shape(tensor), NULL};
    bool is_known = lw_shape_count(&array.shape) >= 0 && lw_dtype_describe(array.dtype)->bits > 0;
    size_t size = is_known ? lw_array_bytes(&array) : 0;
    int64_t bytes = size < INT64_MAX ? (int64_t)size : INT64_MAX;
    lw_values values = lw_values_of_ints(&bytes, 1);
    values.is_unknown = !is_known;
    lw_judge_values(judge, "", pattern, &values);
}

static void check_values(lw_judge *judge, const lw_pattern *pattern, const lw_tensor *tensor) {
    const lw_array *array = lw_tensor_constant(tensor);
    if (array != NULL && lw_dtype_is_numeric(array->dtype)) {
        lw_judge_values(judge, "", pattern, &(lw_values){.array = *array});
    } else if (lw_tensor_get_role(tensor) == LW_TENSOR_CONSTANT) {
        judge->missing = lw_tensor_missing(tensor) != NULL ? tensor : NULL;
        check_absent(judge, pattern, "missing", false);
    } else {
        check_absent(judge, pattern, "not constant", true);
    }
}

static void check_hash(lw_judge *judge, const lw_stated_aspect *stated, const lw_tensor *tensor) {
    if (stated->aspect == LW_ASPECT_HASH) {
        lw_spell_hash(&judge->actual, tensor);
        judge->missing = lw_tensor_missing(tensor) != NULL ? tensor : NULL;
    } else {
        lw_spell_quantisation_hash(&judge->actual, tensor);
    }
    lw_text_append(&judge->expected, stated->text);
    lw_judge_verdict(judge, strcasecmp(stated->text, lw_text_string(&judge->actual)) == 0);
}

static void check_aspect(lw_checker *self, const lw_stated_aspect *stated,
                         const lw_tensor *tensor) {
    lw_judge *judge = &self->judge;
    int64_t rank = lw_tensor_shape(tensor)->rank;
    lw_values ranks = lw_values_of_ints(&rank, 1);
    ranks.is_unknown = rank < 0;
    switch (stated->aspect) {
    case LW_ASPECT_DTYPE:
    case LW_ASPECT_STORED_AS:
        check_dtype(judge, stated->pattern,
                    stated->aspect == LW_ASPECT_DTYPE ? tensor : as_stored(tensor));
        break;
    case LW_ASPECT_SHAPE:
        check_shape(self, stated->pattern, lw_tensor_shape(tensor));
        break;
    case LW_ASPECT_RANK:
        lw_judge_values(judge, "", stated->pattern, &ranks);
        break;
    case LW_ASPECT_BYTES:
        check_bytes(judge, stated->pattern, tensor);
        break;
    case LW_ASPECT_CONSTANT:
        check_flag(judge, stated->pattern, lw_tensor_get_role(tensor) == LW_TENSOR_CONSTANT);
        break;
    case LW_ASPECT_QUANTISED:
        check_flag(judge, stated->pattern, lw_tensor_quantisation(tensor) != NULL);
        break;
    case LW_ASPECT_SCALES:
    case LW_ASPECT_ZERO_POINTS:
    case LW_ASPECT_AXIS:
        check_quantisation(judge, stated, tensor);
        break;
    case LW_ASPECT_VALUES:
        check_values(judge, stated->pattern, tensor);
        break;
    case LW_ASPECT_HASH:
    case LW_ASPECT_QUANTISATION_HASH:
        check_hash(judge, stated, tensor);
        break;
    default:
        check_neighbours(judge, stated, tensor,
                         stated->aspect == LW_ASPECT_TO || stated->aspect == LW_ASPECT_TO_KIND);
    }
}

static void check_port(lw_checker *self, const port *at, bool has_globs) {
    const lw_stated_tensor *stated = at->stated;
    const char *name = at->tensor != NULL ? lw_tensor_name(at->tensor) : NULL;
    if (stated->name == NULL || stated->index == LW_PORT_BY_NAME ||
        (has_globs && name != NULL && lw_glob_matches(stated->name, name))) {
        lw_judge_presence(about_port(self, at), "", true, name != NULL);
    } else {
        bool is_left_out = stated->name[0] == '\0' && stated->aspects == NULL;
        lw_judge_name(about_port(self, at), "", is_left_out ? NULL : stated->name, name);
    }
    for (const lw_stated_aspect *next = stated->aspects; name != NULL && next != NULL;
         next = next->next) {
        lw_text_format(&about_port(self, at)->field, " %s", lw_tensor_aspects[next->aspect].name);
        check_aspect(self, next, at->tensor);
    }
}

static bool is_meant(const port *at) {
    if (at->stated->index == LW_PORT_BY_NAME) {
        return strcmp(lw_tensor_name(at->tensor), at->stated->name) == 0;
    }
    if (at->stated->index != LW_PORT_BY_ROLE) {
        return true;
    }
    lw_text role = {0};
    lw_text_input_role(&role, at->ports.layer, at->index);
    bool has_role = strcmp(lw_text_string(&role), at->stated->role) == 0;
    lw_text_free(&role);
    return has_role;
}

static void check_any_port(lw_checker *self, port at, bool has_globs) {
    lw_answer best = LW_ANSWER_NO;
    for (at.index = 0; at.index < lw_ports_count(at.ports); at.index++) {
        at.tensor = lw_ports_tensor(at.ports, at.index);
        lw_question question = lw_ask(&self->judge);
        check_port(self, &at, has_globs);
        lw_answer answer = lw_hear(&self->judge, question);
        best = answer > best ? answer : best;
    }
    lw_judge *judge = about_ports(self, at.ports);
    lw_text_append(&judge->field, " as stated");
    lw_text_append(&judge->expected, "present");
    lw_text_append(&judge->actual, "absent");
    lw_judge_doubtful(judge, best == LW_ANSWER_YES, best != LW_ANSWER_UNKNOWN);
}

static void check_stated_tensor(lw_checker *self, port at, bool has_globs) {
    self->judge.line = at.stated->line;
    if (at.stated->index == LW_PORT_ANY) {
        check_any_port(self, at, has_globs);
        return;
    }
    bool is_found = false;
    for (at.index = 0; at.stated->index < 0 && at.index < lw_ports_count(at.ports); at.index++) {
        at.tensor = lw_ports_tensor(at.ports, at.index);
        if (at.tensor != NULL && is_meant(&at)) {
            check_port(self, &at, has_globs);
            is_found = true;
        }
    }
    if (!is_found) {
        at.index = at.stated->index >= 0 ? (size_t)at.stated->index : 0;
        at.tensor = at.stated->index >= 0 ? lw_ports_tensor(at.ports, at.index) : NULL;
        check_port(self, &at, has_globs);
    }
}

static void check_side(lw_checker *self, lw_ports ports, const lw_stated_list *list,
                       bool has_globs) {
    const lw_stated_tensor *stated = list->items.items;
    int64_t whole = 0;
    for (size_t i = 0; i < list->items.count; i++) {
        whole = stated[i].index >= whole ? stated[i].index + 1 : whole;
    }
    if (list->count != NULL) {
        lw_judge_count(about_ports(self, ports), " count", list->count, lw_ports_count(ports));
    } else if (list->is_whole) {
        lw_judge_number(about_ports(self, ports), " count", whole, (int64_t)lw_ports_count(ports));
    }
    for (size_t i = 0; i < list->items.count; i++) {
        check_stated_tensor(self, (port){.ports = ports, .stated = &stated[i]}, has_globs);
    }
}

void lw_check_ports(lw_checker *self, lw_ports ports, const lw_stated_ports *stated, int line,
                    bool has_globs) {
    for (int side = 0; side < 2; side++) {
        ports.are_outputs = side == 1;
        self->judge.line = line;
        check_side(self, ports, ports.are_outputs ? &stated->outputs : &stated->inputs, has_globs);
    }
}

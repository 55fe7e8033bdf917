/* What a person would write in a group's box. */
#include "overview.h"

#include <layerwalk/wording.h>

#include <inttypes.h>
#include <string.h>

enum {
    MOST_LINES = 4,
    MOST_LISTED = 3,
    MOST_NOUNS = 12,
    NOUN_SIZE = 48,
};

static const lw_detail in_full = {true, true};

static void append_size(lw_text *text, const char *before, int64_t size, const char *after) {
    if (size > 0) {
        lw_text_format(text, "%s%" PRId64 "%s", before, size, after);
    }
}

/* "3×3". If `may_merge`, equal sizes are given once, and not at all if they are 1. */
static void append_window(lw_text *text, const char *before, lw_ints sizes, bool may_merge) {
    bool are_equal = true;
    for (size_t i = 1; i < sizes.count; i++) {
        are_equal &= sizes.values[i] == sizes.values[0];
    }
    size_t count = may_merge && are_equal ? sizes.count > 0 && sizes.values[0] != 1 : sizes.count;
    for (size_t i = 0; i < count; i++) {
        lw_text_format(text, "%s%" PRId64, i > 0 ? "×" : before, sizes.values[i]);
    }
}

static void append_activation(lw_text *text, const char *before, lw_activation_descriptor given) {
    static const char *const words[] = {
        [LW_ACTIVATION_RELU] = "ReLU",
        [LW_ACTIVATION_LEAKY_RELU] = "leaky ReLU",
        [LW_ACTIVATION_HARD_SIGMOID] = "hard sigmoid",
        [LW_ACTIVATION_ELU] = "ELU",
        [LW_ACTIVATION_SELU] = "SELU",
        [LW_ACTIVATION_GELU] = "GELU",
        [LW_ACTIVATION_GELU_TANH] = "tanh GELU",
        [LW_ACTIVATION_HARD_SWISH] = "hard swish",
    };
    lw_activation function = given.function;
    const char *word = function < LW_COUNT(words) ? words[function] : NULL;
    if (function == LW_ACTIVATION_SWISH && given.alpha == 1) {
        word = "SiLU";
    } else if (function == LW_ACTIVATION_SWISH && lw_number_equal(given.alpha, 1.702)) {
        word = "quick GELU";
    } else if (function == LW_ACTIVATION_CLIP && given.alpha == 0 && given.beta == 6) {
        word = "ReLU6";
    } else if (function == LW_ACTIVATION_LEAKY_RELU && given.alpha == 0) {
        word = "PReLU";
    }
    if (function != LW_ACTIVATION_NONE) {
        const lw_field *field = &lw_kind_describe(LW_KIND_ACTIVATION)->fields[0];
        lw_text_format(text, "%s%s", before, word != NULL ? word : field->words[function]);
    }
}

static const char *norm_word(lw_norm_type norm) {
    static const char *const words[] = {"",         "batch norm",    "layer norm",
                                        "RMS norm", "instance norm", "group norm"};
    return words[norm];
}

static bool is_pointwise(const lw_group *group) {
    lw_ints kernel = group->idiom == LW_IDIOM_CONV
                         ? lw_field_named(group->descriptor, "kernel").ints
                         : (lw_ints){0};
    return kernel.count > 0 && kernel.values[0] == 1 && kernel.values[kernel.count - 1] == 1;
}

/* Three convolutions, of which the middle one is narrower than the result. */
static bool is_bottleneck(const lw_group *block) {
    const lw_group *path[3];
    size_t count = 0;
    for (size_t i = 0; i < block->child_count; i++) {
        const lw_group *child = block->children[i];
        if (child->idiom == LW_IDIOM_CONV && !child->is_shortcut && count++ < LW_COUNT(path)) {
            path[count - 1] = child;
        }
    }
    return count == LW_COUNT(path) && is_pointwise(path[0]) && is_pointwise(path[2]) &&
           path[1]->facts.width < path[2]->facts.width;
}

static const char *conv_noun(const lw_group *group) {
    if (group->descriptor->kind == LW_KIND_CONV_TRANSPOSE) {
        return "transposed conv";
    }
    if (group->descriptor->kind == LW_KIND_DEFORMABLE_CONV) {
        return "deformable conv";
    }
    return group->facts.is_depthwise ? "depthwise conv" : "conv";
}

/* NULL if the group goes by its layer's title. */
static const char *noun_of(const lw_group *group) {
    static const char *const nouns[LW_IDIOM_COUNT] = {
        [LW_IDIOM_DENSE] = "dense",
        [LW_IDIOM_EMBEDDING] = "embedding",
        [LW_IDIOM_POSITIONS] = "add position embedding",
        [LW_IDIOM_SHUFFLE] = "channel shuffle",
        [LW_IDIOM_ROTARY] = "rotary embedding",
        [LW_IDIOM_MLP] = "MLP",
        [LW_IDIOM_GATED_MLP] = "gated MLP",
        [LW_IDIOM_SQUEEZE_EXCITE] = "squeeze-and-excite",
        [LW_IDIOM_SEPARABLE] = "separable conv",
        [LW_IDIOM_HEADS] = "heads",
        [LW_IDIOM_PYRAMID] = "feature pyramid",
        [LW_IDIOM_ARITHMETIC] = "arithmetic",
        [LW_IDIOM_SECTION] = "section",
    };
    switch (group->idiom) {
    case LW_IDIOM_CONV:
        return conv_noun(group);
    case LW_IDIOM_NORM:
        return norm_word(group->facts.norm);
    case LW_IDIOM_ATTENTION:
        return group->facts.is_cross ? "cross-attention" : "attention";
    case LW_IDIOM_INVERTED:
        return group->facts.has_shortcut ? "inverted residual" : "inverted bottleneck";
    case LW_IDIOM_RESIDUAL:
        return is_bottleneck(group) ? "bottleneck block" : "residual block";
    case LW_IDIOM_BRANCHES:
        return lw_child_of(group, LW_IDIOM_SHUFFLE) != NULL ? "shuffle block" : "branched block";
    case LW_IDIOM_TRANSFORMER:
        return group->facts.is_cross || group->facts.has_cache ? "decoder block"
                                                               : "transformer block";
    case LW_IDIOM_CHAIN:
        return group->parent->idiom == LW_IDIOM_HEADS ? "head" : "block";
    case LW_IDIOM_GRAPH:
        return lw_graph_role(group->graph);
    case LW_IDIOM_JOIN:
        return group->descriptor->kind == LW_KIND_CONCAT ? "concat" : "add";
    default:
        return nouns[group->idiom];
    }
}

static bool is_run(const lw_group *group) {
    return group->idiom == LW_IDIOM_REPEAT || group->idiom == LW_IDIOM_STAGE;
}

void lw_text_group_noun(lw_text *text, const lw_group *group) {
    if (is_run(group)) {
        lw_text_group_noun(text, group->children[group->child_count - 1]);
    } else if (group->idiom == LW_IDIOM_ACTIVATION) {
        append_activation(text, "", group->facts.activation);
    } else if (noun_of(group) != NULL) {
        lw_text_append(text, noun_of(group));
    } else if (group->descriptor->kind == LW_KIND_RECURRENT) {
        static const char *const cells[] = {"RNN", "GRU", "LSTM"};
        lw_text_append(text, cells[group->descriptor->as.recurrent.cell]);
    } else {
        lw_text_title(text, group->descriptor);
    }
}

static void append_layer_facts(lw_text *text, const lw_group *group) {
    const lw_resize_descriptor *resize = lw_as_resize(group->descriptor);
    if (lw_kind_describe(group->descriptor->kind)->family == LW_FAMILY_RECURRENT) {
        append_size(text, " ", lw_field_named(group->descriptor, "hidden_size").integer, "");
        bool goes_both_ways =
            lw_field_named(group->descriptor, "direction").integer == LW_BIDIRECTIONAL;
        lw_text_append(text, goes_both_ways ? ", bidirectional" : "");
    } else if (group->descriptor->kind == LW_KIND_POOL) {
        append_window(text, " ", lw_field_named(group->descriptor, "size").ints, false);
    } else if (group->descriptor->kind == LW_KIND_CONCAT && group->facts.has_constant) {
        lw_text_append(text, " with a constant");
    } else if (resize != NULL && resize->scales.count > 0) {
        lw_text_format(text, " ×%.3g", resize->scales.values[resize->scales.count - 1]);
    }
}

/* "64", "24/32/40" or "16 to 96", for the groups of a stage. */
static void append_widths(lw_text *text, const char *before, const lw_group *const *groups,
                          size_t count) {
    int64_t least = groups[0]->facts.width;
    int64_t most = least;
    for (size_t i = 1; i < count; i++) {
        least = groups[i]->facts.width < least ? groups[i]->facts.width : least;
        most = groups[i]->facts.width > most ? groups[i]->facts.width : most;
    }
    for (size_t i = 0; least > 0 && least < most && count <= MOST_LISTED && i < count; i++) {
        append_size(text, i > 0 ? "/" : before, groups[i]->facts.width, "");
    }
    if (least == most || (least > 0 && count > MOST_LISTED)) {
        append_size(text, before, least, "");
        append_size(text, " to ", least < most ? most : 0, "");
    }
}

static void append_sizes(lw_text *text, const lw_group *const *groups, size_t count) {
    const lw_group *group = groups[count - 1];
    const lw_group_facts *facts = &group->facts;
    switch (group->idiom) {
    case LW_IDIOM_ATTENTION:
        append_size(text, ", ", facts->heads, facts->heads == 1 ? " head" : " heads");
        append_size(text, facts->heads > 0 ? " of " : ", heads of ", facts->head_size, "");
        break;
    case LW_IDIOM_MLP:
    case LW_IDIOM_GATED_MLP:
    case LW_IDIOM_SQUEEZE_EXCITE:
        append_size(text, " ", facts->width, " →");
        append_size(text, " ", facts->inner_width, "");
        append_size(text, " → ", facts->width, "");
        break;
    case LW_IDIOM_EMBEDDING:
        append_size(text, " ", facts->input_width, "");
        append_size(text, " × ", facts->width, "");
        break;
    case LW_IDIOM_SHUFFLE:
        append_size(text, ", ", facts->heads, " groups");
        break;
    case LW_IDIOM_PYRAMID:
        append_size(text, ", ", facts->levels, " levels");
        append_size(text, " of ", facts->width, "");
        break;
    default:
        append_widths(text, group->idiom == LW_IDIOM_DENSE ? " " : ", ", groups, count);
    }
}

/* For one group, or for the blocks of a stage, whose stride is that of the first. */
static void append_line(lw_text *text, const lw_group *const *groups, size_t count,
                        lw_detail detail) {
    const lw_group *group = groups[count - 1];
    const lw_group_facts *facts = &group->facts;
    lw_idiom idiom = group->idiom;
    bool has_kernel =
        idiom == LW_IDIOM_CONV || idiom == LW_IDIOM_SEPARABLE || idiom == LW_IDIOM_INVERTED;
    lw_text_group_noun(text, group);
    if (has_kernel) {
        lw_ints kernel = lw_field_named(group->descriptor, "kernel").ints;
        append_window(text, kernel.count == 1 ? "1d " : " ", kernel, false);
    } else if (idiom == LW_IDIOM_LAYER) {
        append_layer_facts(text, group);
    }
    if (detail.has_sizes) {
        append_sizes(text, groups, count);
    }
    if (detail.has_stride && (has_kernel || idiom == LW_IDIOM_LAYER)) {
        append_window(text, ", stride ", lw_field_named(groups[0]->descriptor, "strides").ints,
                      true);
    } else if (detail.has_stride && groups[0]->facts.stride > 1) {
        append_size(text, ", stride ", groups[0]->facts.stride, "");
    }
    if (detail.has_stride && count > 1 && facts->stride > 1) {
        lw_text_append(text, " each");
    }
    if (has_kernel) {
        append_window(text, ", dilation ", lw_field_named(group->descriptor, "dilations").ints,
                      true);
    }
    if (idiom == LW_IDIOM_CONV && !facts->is_depthwise &&
        lw_field_named(group->descriptor, "groups").integer > 1) {
        append_size(text, ", ", lw_field_named(group->descriptor, "groups").integer, " groups");
    }
    /* Most converters fold a batch norm into the weights, so a line never speaks of one. */
    if (idiom != LW_IDIOM_NORM && facts->norm != LW_NORM_NONE &&
        (facts->norm != LW_NORM_BATCH || idiom == LW_IDIOM_JOIN)) {
        lw_text_format(text, ", %s", norm_word(facts->norm));
    }
    if (idiom != LW_IDIOM_ACTIVATION && idiom != LW_IDIOM_INVERTED) {
        append_activation(text, ", ", facts->activation);
    }
}

typedef struct tally {
    char nouns[MOST_NOUNS][NOUN_SIZE];
    size_t counts[MOST_NOUNS];
    size_t count;
    bool has_more;
    bool takes_minor; /* Single layers and activations, which are counted after the rest. */
    lw_text noun;
} tally;

/* Counts the parts of a group by their nouns, in the order in which those first come. */
static void count_parts(tally *self, const lw_group *group, bool is_top) {
    if (is_top || group->idiom == LW_IDIOM_SECTION || group->idiom == LW_IDIOM_ARITHMETIC ||
        group->idiom == LW_IDIOM_CONTROL || group->idiom == LW_IDIOM_GRAPH) {
        for (size_t i = 0; i < group->child_count; i++) {
            count_parts(self, group->children[i], false);
        }
        return;
    }
    bool is_minor = group->idiom == LW_IDIOM_ACTIVATION ||
                    (group->idiom == LW_IDIOM_LAYER &&
                     lw_kind_describe(group->descriptor->kind)->family != LW_FAMILY_RECURRENT);
    if (group->parent->idiom == LW_IDIOM_CONTROL || is_minor != self->takes_minor) {
        return;
    }
    lw_text_clear(&self->noun);
    lw_text_group_noun(&self->noun, group);
    lw_make_printable(&self->noun);
    lw_shorten(&self->noun, NOUN_SIZE / 2);
    const char *noun = self->noun.length < NOUN_SIZE ? lw_text_string(&self->noun) : "other";
    size_t index = 0;
    while (index < self->count && strcmp(self->nouns[index], noun) != 0) {
        index++;
    }
    if (index == self->count && index < MOST_NOUNS) {
        memcpy(self->nouns[self->count++], noun, strlen(noun) + 1);
    }
    self->has_more |= index == MOST_NOUNS;
    if (index < MOST_NOUNS) {
        self->counts[index] += is_run(group) ? group->child_count : 1;
    }
}

/* Lists the nouns, unless `text` is NULL, and gives how many there are. */
static size_t append_parts(lw_text *text, const lw_group *group, size_t in_a_line, size_t lines,
                           bool has_counts) {
    tally parts = {0};
    count_parts(&parts, group, true);
    parts.takes_minor = true;
    count_parts(&parts, group, true);
    for (size_t i = 0; text != NULL && i < parts.count && i < in_a_line * lines; i++) {
        lw_text_append(text,
                       i == 0 ? "" : (i % in_a_line == 0 ? "\n" : (has_counts ? "; " : ", ")));
        append_size(text, "", has_counts && parts.counts[i] > 1 ? (int64_t)parts.counts[i] : 0,
                    " × ");
        lw_text_append(text, parts.nouns[i]);
    }
    if (text != NULL) {
        lw_text_append(text, parts.has_more || parts.count > in_a_line * lines ? ", …" : "");
        text->failed |= parts.noun.failed;
    }
    lw_text_free(&parts.noun);
    return parts.count;
}

static bool is_brief(const lw_group *arithmetic) {
    return append_parts(NULL, arithmetic, 1, 1, false) <= MOST_LISTED;
}

void lw_text_group(lw_text *text, const lw_group *group, lw_detail detail) {
    if (is_run(group)) {
        lw_text_format(text, "%zu × ", group->child_count);
        append_line(text, group->children, group->child_count, detail);
    } else if (group->idiom == LW_IDIOM_HEADS) {
        lw_text_format(text, "%zu heads, side by side", group->child_count);
    } else if (group->idiom == LW_IDIOM_ARITHMETIC && is_brief(group)) {
        append_parts(text, group, MOST_LISTED, 1, false);
    } else {
        append_line(text, &group, 1, detail);
    }
}

static bool is_worth_a_line(const lw_group *child, lw_idiom parent) {
    bool is_minor = child->idiom == LW_IDIOM_JOIN || child->idiom == LW_IDIOM_NORM ||
                    child->idiom == LW_IDIOM_ACTIVATION || child->idiom == LW_IDIOM_SHUFFLE ||
                    (child->idiom == LW_IDIOM_LAYER &&
                     lw_kind_describe(child->descriptor->kind)->family != LW_FAMILY_RECURRENT &&
                     child->descriptor->kind != LW_KIND_POOL);
    return parent == LW_IDIOM_CHAIN || (!child->is_shortcut && !is_minor);
}

/* A line for each child that matters, or if they are many, their counts. */
static void append_children(lw_text *text, const lw_group *group, lw_detail detail) {
    size_t count = 0;
    for (size_t i = 0; i < group->child_count; i++) {
        count += is_worth_a_line(group->children[i], group->idiom);
    }
    if (count > MOST_LINES) {
        append_parts(text, group, 2, MOST_LINES - 1, true);
        lw_text_append(text, "\n");
    }
    for (size_t i = 0; count <= MOST_LINES && i < group->child_count; i++) {
        if (is_worth_a_line(group->children[i], group->idiom)) {
            lw_text_group(text, group->children[i], detail);
            lw_text_append(text, "\n");
        }
    }
}

/* The contents that all the children have, with their sizes if those are the same too. Otherwise
 * those of the first, and of the first that differs. */
static void append_common(lw_text *text, const lw_group *group, lw_detail detail) {
    lw_text lines[3] = {{0}, {0}, {0}};
    size_t count = group->idiom == LW_IDIOM_REPEAT ? 1 : group->child_count;
    size_t kinds = LW_COUNT(lines);
    for (int sizes = detail.has_sizes; sizes >= 0 && kinds > 1; sizes--) {
        kinds = 0;
        for (size_t i = 0; i < count && kinds < LW_COUNT(lines); i++) {
            lw_text_clear(&lines[kinds]);
            lw_text_contents(&lines[kinds], group->children[i], (lw_detail){.has_sizes = sizes});
            bool is_new = true;
            for (size_t j = 0; j < kinds; j++) {
                is_new &= strcmp(lw_text_string(&lines[j]), lw_text_string(&lines[kinds])) != 0;
            }
            kinds += is_new;
        }
    }
    lw_text_append(text, lw_text_string(&lines[0]));
    if (kinds == 2 && lines[0].length > 0 && lines[1].length > 0) {
        lw_text_format(text, "or %s", lw_text_string(&lines[1]));
    } else if (kinds > 1) {
        lw_text_append(text, "not all alike\n");
    }
    for (size_t i = 0; i < LW_COUNT(lines); i++) {
        text->failed |= lines[i].failed;
        lw_text_free(&lines[i]);
    }
}

static void append_attention(lw_text *text, const lw_group_facts *facts) {
    size_t start = text->length;
    append_size(text, "", facts->key_heads, facts->key_heads == 1 ? " key head" : " key heads");
    const char *const traits[] = {facts->has_rotary ? "rotary embedding" : NULL,
                                  facts->has_cache ? "KV cache" : NULL};
    for (size_t i = 0; i < LW_COUNT(traits); i++) {
        if (traits[i] != NULL) {
            lw_text_format(text, "%s%s", text->length > start ? ", " : "", traits[i]);
        }
    }
    lw_text_append(text, text->length > start ? "\n" : "");
}

static void append_inverted(lw_text *text, const lw_group *group, lw_detail detail) {
    const lw_group *body = group->facts.has_shortcut ? group->children[0] : group;
    append_size(text, "expands to ", detail.has_sizes ? group->facts.inner_width : 0, ", ");
    append_activation(text, detail.has_sizes ? "" : "with ", group->facts.activation);
    lw_text_append(text,
                   lw_child_of(body, LW_IDIOM_SQUEEZE_EXCITE) ? ", squeeze-and-excite\n" : "\n");
}

void lw_text_contents(lw_text *text, const lw_group *group, lw_detail detail) {
    switch (group->idiom) {
    case LW_IDIOM_ATTENTION:
        append_attention(text, &group->facts);
        break;
    case LW_IDIOM_INVERTED:
        append_inverted(text, group, detail);
        break;
    case LW_IDIOM_SEPARABLE:
        lw_text_append(text,
                       lw_child_of(group, LW_IDIOM_SQUEEZE_EXCITE) ? "squeeze-and-excite\n" : "");
        break;
    case LW_IDIOM_RESIDUAL:
    case LW_IDIOM_BRANCHES:
    case LW_IDIOM_CHAIN:
        append_children(text, group, (lw_detail){detail.has_sizes, group->idiom == LW_IDIOM_CHAIN});
        break;
    case LW_IDIOM_TRANSFORMER:
        for (size_t i = 0; i < group->child_count; i++) {
            append_children(text, group->children[i], in_full);
        }
        break;
    case LW_IDIOM_REPEAT:
    case LW_IDIOM_STAGE:
    case LW_IDIOM_HEADS:
        append_common(text, group, detail);
        break;
    case LW_IDIOM_ARITHMETIC:
    case LW_IDIOM_PYRAMID:
    case LW_IDIOM_CONTROL:
    case LW_IDIOM_SECTION:
        if (group->idiom != LW_IDIOM_ARITHMETIC || !is_brief(group)) {
            bool is_loose = group->idiom == LW_IDIOM_ARITHMETIC;
            append_parts(text, group, is_loose ? 3 : 2, is_loose ? 2 : MOST_LINES - 1, !is_loose);
            lw_text_append(text, "\n");
        }
        break;
    default:
        break;
    }
}

/* ONNX's operators that take statistics over groups of elements. */
#include "formats/onnx/convert/tables.h"

static void convert_local_response(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_local_response_norm_descriptor *norm = &node->draft.descriptor.as.local_response_norm;
    norm->size = lw_onnx_int(node, "size", 0);
    norm->alpha = lw_onnx_float(node, "alpha", 1e-4F);
    norm->beta = lw_onnx_float(node, "beta", 0.75);
    norm->k = lw_onnx_float(node, "bias", 1);
    norm->averages = true;
}

static void convert_lp_norm(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.lp_norm.p = (double)lw_onnx_int(node, "p", 2);
    node->draft.descriptor.as.lp_norm.axes =
        lw_draft_ints(&node->draft, LW_INTS(lw_onnx_int(node, "axis", -1)));
}

/* Before opset 9 it was an experimental operator, with other attributes. */
static void convert_mean_variance_norm(lw_onnx_node *node, int variant) {
    (void)variant;
    static const int64_t each_channel[] = {0, 2, 3};
    static const int64_t all[] = {0, 1, 2, 3};
    lw_mean_variance_norm_descriptor *norm = &node->draft.descriptor.as.mean_variance_norm;
    norm->axes = lw_onnx_ints(node, "axes");
    norm->divides = lw_onnx_int(node, "normalize_variance", 1) != 0;
    norm->epsilon = lw_onnx_float(node, "epsilon", norm->epsilon);
    if (!lw_onnx_has(node, "axes")) {
        bool across = lw_onnx_int(node, "across_channels", 0) != 0;
        norm->axes = across ? (lw_ints){all, 4} : (lw_ints){each_channel, 3};
    }
}

static void convert_group_norm(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.group_norm.groups = lw_onnx_int(node, "num_groups", 0);
    node->draft.descriptor.as.group_norm.epsilon = lw_onnx_float(node, "epsilon", 1e-5F);
    lw_onnx_ignore(node, "stash_type");
}

static void convert_loss(lw_onnx_node *node, int function) {
    static const lw_onnx_word totals[] = {
        {"none", LW_LOSS_EACH}, {"sum", LW_LOSS_SUM}, {"mean", LW_LOSS_MEAN}, {0}};
    lw_loss_descriptor *loss = &node->draft.descriptor.as.loss;
    loss->function = (lw_loss_function)function;
    loss->reduction = lw_onnx_choice(node, "reduction", totals, LW_LOSS_MEAN);
    if (lw_onnx_has(node, "ignore_index")) {
        loss->ignored = lw_draft_ints(&node->draft, LW_INTS(lw_onnx_int(node, "ignore_index", 0)));
    }
}

/* A vocabulary of strings is left unread, so such a node stays opaque. */
static void convert_ngrams(lw_onnx_node *node, int variant) {
    (void)variant;
    enum {
        COUNTS,
        WEIGHTS,
        WEIGHTED_COUNTS
    };
    static const lw_onnx_word modes[] = {
        {"TF", COUNTS}, {"IDF", WEIGHTS}, {"TFIDF", WEIGHTED_COUNTS}, {0}};
    lw_ngrams_descriptor *ngrams = &node->draft.descriptor.as.ngrams;
    int mode = lw_onnx_choice(node, "mode", modes, COUNTS);
    lw_floats weights = lw_onnx_floats(node, "weights");
    ngrams->tokens = lw_onnx_ints(node, "pool_int64s");
    ngrams->starts = lw_onnx_ints(node, "ngram_counts");
    ngrams->places = lw_onnx_ints(node, "ngram_indexes");
    ngrams->shortest = lw_onnx_int(node, "min_gram_length", 0);
    ngrams->longest = lw_onnx_int(node, "max_gram_length", 0);
    ngrams->max_skip = lw_onnx_int(node, "max_skip_count", 0);
    ngrams->binary = mode == WEIGHTS;
    ngrams->weights = mode == COUNTS ? (lw_floats){0} : weights;
}

static const lw_onnx_operator rows[] = {
    {{"GroupNormalization", LW_KIND_GROUP_NORM}, convert_group_norm, 0},
    {{"LRN", LW_KIND_LOCAL_RESPONSE_NORM}, convert_local_response, 0},
    {{"LpNormalization", LW_KIND_LP_NORM}, convert_lp_norm, 0},
    {{"MeanVarianceNormalization", LW_KIND_MEAN_VARIANCE_NORM}, convert_mean_variance_norm, 0},
    {{"NegativeLogLikelihoodLoss", LW_KIND_LOSS}, convert_loss, LW_LOSS_LIKELIHOOD},
    {{"SoftmaxCrossEntropyLoss", LW_KIND_LOSS}, convert_loss, LW_LOSS_CROSS_ENTROPY},
    {{"TfIdfVectorizer", LW_KIND_NGRAMS}, convert_ngrams, 0},
};

const lw_operator_table lw_onnx_statistics_table = LW_OPERATOR_TABLE(rows);

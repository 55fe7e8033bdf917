/* Comparisons, logic, and choosing by a condition. */
#include "ops/support/rule.h"
#include "ops/support/view.h"

/* How two elements stand to each other. */
enum {
    LESS = 1,
    EQUAL = 2,
    GREATER = 4,
    UNORDERED = 8,
};

static const int holds_when[] = {
    [LW_RELATION_EQUAL] = EQUAL,     [LW_RELATION_NOT_EQUAL] = LESS | GREATER | UNORDERED,
    [LW_RELATION_LESS] = LESS,       [LW_RELATION_LESS_OR_EQUAL] = LESS | EQUAL,
    [LW_RELATION_GREATER] = GREATER, [LW_RELATION_GREATER_OR_EQUAL] = GREATER | EQUAL,
};

static lw_status infer_compare(lw_call *call) {
    lw_dtype dtype = LW_DTYPE_UNKNOWN;
    LW_TRY(lw_common_dtype(call, 0, &dtype));
    call->outputs[0].dtype = LW_BOOL;
    return lw_broadcast_inputs(call);
}

static void compare_floats(lw_call *call, const lw_runs *runs) {
    int wanted = holds_when[call->descriptor.as.compare.relation];
    uint8_t *results = (uint8_t *)call->outputs[0].data + runs->start;
    double a[LW_BLOCK];
    double b[LW_BLOCK];
    lw_line_read(call->inputs[0], lw_runs_line(runs, 0), a);
    lw_line_read(call->inputs[1], lw_runs_line(runs, 1), b);
    for (size_t i = 0; i < runs->count; i++) {
        int unequal = a[i] < b[i] ? LESS : (a[i] > b[i] ? GREATER : UNORDERED);
        results[i] = (wanted & (a[i] == b[i] ? EQUAL : unequal)) != 0;
    }
}

static void compare_integers(lw_call *call, const lw_runs *runs) {
    int wanted = holds_when[call->descriptor.as.compare.relation];
    uint8_t *results = (uint8_t *)call->outputs[0].data + runs->start;
    int64_t a[LW_BLOCK];
    int64_t b[LW_BLOCK];
    lw_line_read_ints(call->inputs[0], lw_runs_line(runs, 0), a);
    lw_line_read_ints(call->inputs[1], lw_runs_line(runs, 1), b);
    for (size_t i = 0; i < runs->count; i++) {
        int unequal = lw_int_less(a[i], b[i], call->inputs[0]->dtype) ? LESS : GREATER;
        results[i] = (wanted & (a[i] == b[i] ? EQUAL : unequal)) != 0;
    }
}

static lw_status run_compare(lw_call *call) {
    bool integers = lw_dtype_is_integer(call->inputs[0]->dtype);
    return lw_for_each_run(call, integers ? compare_integers : compare_floats);
}

const lw_op lw_op_compare = {infer_compare, run_compare, LW_OP_FOLDS};

static lw_status infer_logic(lw_call *call) {
    size_t needed = call->descriptor.as.logic.operation == LW_LOGIC_NOT ? 1 : 2;
    if (call->input_count != needed) {
        return LW_REJECT(call, "it has %zu inputs, and must have %zu", call->input_count, needed);
    }
    LW_TRY(lw_common_dtype(call, 0, &call->outputs[0].dtype));
    LW_TRY(lw_require_bool(call, "a", &call->outputs[0]));
    call->outputs[0].dtype = LW_BOOL;
    return lw_broadcast_inputs(call);
}

static void compute_logic(lw_call *call, const lw_runs *runs) {
    static const uint8_t truth[][2][2] = {
        [LW_LOGIC_AND] = {{0, 0}, {0, 1}},
        [LW_LOGIC_OR] = {{0, 1}, {1, 1}},
        [LW_LOGIC_XOR] = {{0, 1}, {1, 0}},
        [LW_LOGIC_NOT] = {{1, 1}, {0, 0}},
    };
    uint8_t *results = (uint8_t *)call->outputs[0].data + runs->start;
    size_t last = call->input_count - 1;
    int64_t a[LW_BLOCK];
    int64_t b[LW_BLOCK];
    lw_line_read_ints(call->inputs[0], lw_runs_line(runs, 0), a);
    lw_line_read_ints(call->inputs[last], lw_runs_line(runs, last), b);
    for (size_t i = 0; i < runs->count; i++) {
        results[i] = truth[call->descriptor.as.logic.operation][a[i]][b[i]];
    }
}

static lw_status run_logic(lw_call *call) {
    return lw_for_each_run(call, compute_logic);
}

const lw_op lw_op_logic = {infer_logic, run_logic, LW_OP_FOLDS};

static lw_status infer_where(lw_call *call) {
    LW_TRY(lw_require_bool(call, "condition", call->inputs[0]));
    LW_TRY(lw_common_dtype(call, 1, &call->outputs[0].dtype));
    return lw_broadcast_inputs(call);
}

static void compute_where(lw_call *call, const lw_runs *runs) {
    int64_t conditions[LW_BLOCK];
    lw_line_read_ints(call->inputs[0], lw_runs_line(runs, 0), conditions);
    for (size_t first = 0, end = 0; first < runs->count; first = end) {
        while (end < runs->count && conditions[end] == conditions[first]) {
            end++;
        }
        size_t chosen = conditions[first] != 0 ? 1 : 2;
        lw_line line = lw_runs_line(runs, chosen);
        line = (lw_line){line.start + (int64_t)first * line.step, line.step, end - first};
        lw_line_copy(&call->outputs[0], runs->start + first, call->inputs[chosen], line);
    }
}

static lw_status run_where(lw_call *call) {
    return lw_for_each_run(call, compute_where);
}

const lw_op lw_op_where = {infer_where, run_where, LW_OP_FOLDS_SYMBOLS | LW_OP_EXACT};

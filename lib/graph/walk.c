/* Taking a visitor through a network. */
#include "graph/walk.h"

#include "graph/network.h"

static lw_status without_skip(lw_status status) {
    return status == LW_SKIP ? LW_OK : status;
}

#define CALL(visit, callback, argument)                                                            \
    ((visit)->visitor->callback != NULL                                                            \
         ? (visit)->visitor->callback((visit)->self, argument, (visit)->error)                     \
         : LW_OK)

lw_status lw_visit_begin(const lw_visit *visit, const lw_network *network) {
    return without_skip(CALL(visit, begin, network));
}

lw_status lw_visit_optimiser_known(const lw_visit *visit, const lw_run_info *info) {
    return without_skip(CALL(visit, optimiser_known, info));
}

lw_status lw_visit_prepared(const lw_visit *visit, const lw_run_info *info) {
    return without_skip(CALL(visit, prepared, info));
}

lw_status lw_visit_begin_sample(const lw_visit *visit, const lw_sample *sample) {
    return without_skip(CALL(visit, begin_sample, sample));
}

lw_status lw_visit_end_sample(const lw_visit *visit, const lw_sample *sample) {
    return without_skip(CALL(visit, end_sample, sample));
}

lw_status lw_visit_before_layer(const lw_visit *visit, const lw_layer *layer, const lw_step *step) {
    lw_layer view = *layer;
    view.step = step;
    return without_skip(CALL(visit, before_layer, &view));
}

lw_status lw_visit_layer(const lw_visit *visit, const lw_layer *layer, const lw_step *step) {
    lw_layer view = *layer;
    view.step = step;
    LW_TRY(lw_heed_stop(visit->caller, visit->error));
    return without_skip(CALL(visit, layer, &view));
}

lw_status lw_visit_graph_inputs(const lw_visit *visit, const lw_graph *graph, const lw_step *step) {
    if (visit->visitor->graph_inputs == NULL) {
        return LW_OK;
    }
    return without_skip(visit->visitor->graph_inputs(visit->self, graph, step, visit->error));
}

lw_status lw_visit_end(const lw_visit *visit, lw_status outcome) {
    bool failed = outcome != LW_OK && outcome != LW_STOP;
    if (failed) {
        visit->error->status = outcome;
    }
    if (visit->visitor->end == NULL) {
        return failed ? outcome : LW_OK;
    }
    /* `end` can read the first error, but cannot replace it. */
    lw_error copy = *visit->error;
    lw_status ended = visit->visitor->end(visit->self, outcome, failed ? &copy : visit->error);
    if (failed) {
        return outcome;
    }
    return ended == LW_STOP ? LW_OK : without_skip(ended);
}

static lw_status walk_graph(const lw_visit *visit, const lw_graph *graph);

static lw_status walk_subgraph(const lw_visit *visit, const lw_graph *graph) {
    LW_TRY(CALL(visit, enter_graph, graph));
    LW_TRY(walk_graph(visit, graph));
    return CALL(visit, leave_graph, graph);
}

static lw_status walk_layer(const lw_visit *visit, const lw_layer *layer) {
    LW_TRY(CALL(visit, layer, layer));
    for (size_t i = 0; i < layer->subgraph_count; i++) {
        LW_TRY(without_skip(walk_subgraph(visit, layer->subgraphs[i])));
    }
    return LW_OK;
}

static lw_status walk_graph(const lw_visit *visit, const lw_graph *graph) {
    for (size_t i = 0; i < graph->layers.count; i++) {
        LW_TRY(without_skip(walk_layer(visit, lw_graph_layer(graph, i))));
    }
    return LW_OK;
}

lw_status lw_walk(const lw_network *network, const lw_visitor *visitor, void *self,
                  lw_error *error) {
    lw_error unread = {0};
    lw_visit visit = {visitor, self, .error = error != NULL ? error : &unread};
    lw_status outcome = lw_visit_begin(&visit, network);
    if (outcome == LW_OK) {
        outcome = walk_graph(&visit, network->main);
    }
    return lw_visit_end(&visit, outcome);
}

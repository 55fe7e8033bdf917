/* Foreseeing how hard Graphviz will find a piece, from a guess at the ranks of its boxes. */
#include "layout.h"

#include <stdlib.h>

typedef struct guess {
    size_t rank;
    ptrdiff_t pull;    /* The edges that leave a box, less those that enter it. */
    size_t first_user; /* The least rank among its users; 0 if it has none. */
} guess;

static void rank_from_the_top(const lw_piece *piece, guess *boxes) {
    for (size_t i = 0; i < piece->edge_count; i++) {
        guess *from = &boxes[lw_piece_index(piece, piece->edges[i].from)];
        guess *to = &boxes[lw_piece_index(piece, piece->edges[i].to)];
        from->pull++;
        to->pull--;
        to->rank = from->rank >= to->rank ? from->rank + 1 : to->rank;
    }
}

/* A box with no more edges above it than below sinks to its first user. */
static void sink(const lw_piece *piece, guess *boxes) {
    size_t next = piece->edge_count;
    for (size_t i = piece->box_count; i-- > 0;) {
        guess *box = &boxes[i];
        if (box->pull >= 0 && box->first_user > 0) {
            box->rank = box->first_user - 1;
        }
        while (next > 0 && piece->edges[next - 1].to == piece->boxes[i]) {
            guess *from = &boxes[lw_piece_index(piece, piece->edges[--next].from)];
            if (from->first_user == 0 || box->rank < from->first_user) {
                from->first_user = box->rank;
            }
        }
    }
}

lw_status lw_estimate_effort(const lw_piece *piece, lw_effort *effort, lw_error *error) {
    guess *boxes = calloc(piece->box_count, sizeof *boxes);
    if (boxes == NULL) {
        return LW_NO_MEMORY(error);
    }
    rank_from_the_top(piece, boxes);
    sink(piece, boxes);
    *effort = (lw_effort){.ranks = 1};
    for (size_t i = 0; i < piece->edge_count; i++) {
        size_t rank = boxes[lw_piece_index(piece, piece->edges[i].to)].rank;
        effort->spans += rank - boxes[lw_piece_index(piece, piece->edges[i].from)].rank;
        effort->ranks = rank >= effort->ranks ? rank + 1 : effort->ranks;
    }
    free(boxes);
    return LW_OK;
}

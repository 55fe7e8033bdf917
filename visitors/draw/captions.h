/* The words in a picture. All are printable. */
#ifndef LW_VISITORS_DRAW_CAPTIONS_H
#define LW_VISITORS_DRAW_CAPTIONS_H

#include "scene.h"

/* Gives a box its text, and the size that this needs. */
LW_MUST_USE lw_status lw_caption_box(const lw_plan *plan, lw_box *box, lw_error *error);
/* The same with other words than its role's own. */
struct lw_box_writer;
LW_MUST_USE lw_status lw_caption_box_with(const lw_plan *plan, lw_box *box,
                                          void (*word)(struct lw_box_writer *self, void *context),
                                          void *context, lw_error *error);
/* What an overlay says of a box: its value, and its mark's note and category. */
void lw_add_overlay(struct lw_box_writer *self);
LW_MUST_USE lw_status lw_caption_frame(lw_diagram *diagram, lw_error *error);

/* These replace the text. An edge's is empty if it would add nothing to the boxes at its ends. */
void lw_caption_edge(lw_text *text, const lw_network *network, const lw_edge *edge);
void lw_tooltip_box(lw_text *text, const lw_plan *plan, const lw_box *box);
void lw_tooltip_tensor(lw_text *text, const lw_network *network, const lw_tensor *tensor);
/* What the picture leaves out; empty if it has every layer. */
void lw_caption_scene(lw_text *text, const lw_scene *scene);

/* sizes.c: each gives a box that has its words a size. */
void lw_measure_layer(lw_box *box);
void lw_measure_pill(lw_box *box);
void lw_measure_port(lw_box *box);
void lw_measure_block(lw_box *box);
void lw_measure_outline(lw_box *box);
/* The height of what is above a layer's rows. */
double lw_heading_height(const lw_box *box);

#endif

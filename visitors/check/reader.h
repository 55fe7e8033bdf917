/* What the parts of the specification's reader share. Whatever is not understood is an error, since
 * a statement that was passed over would seem to hold. */
#ifndef LW_VISITORS_CHECK_READER_H
#define LW_VISITORS_CHECK_READER_H

#include "spelling.h"
#include "statements.h"

#include <layerwalk/nearest.h>

#include <string.h>

typedef struct lw_spec_reader {
    lw_specification *specification;
    lw_error *error;
    int line;
    int depth;
    lw_nearest_name nearest; /* To the name of the element or attribute that is being read. */
    bool is_guessing;
} lw_spec_reader;

/* Takes the attribute that lw_spec_is() asks about into `target`, or gives LW_SKIP. */
typedef lw_status lw_take_attribute(lw_spec_reader *self, void *target, const char *value);
typedef lw_status lw_take_element(lw_spec_reader *self, void *target, xmlNode *element);

/* Whether the attribute or element at hand has this name. If none has, the error suggests one of
 * the names that were asked about. */
bool lw_spec_is(lw_spec_reader *self, const char *name);

/* If the element has it. */
LW_MUST_USE lw_status lw_spec_read_attribute(lw_spec_reader *self, const xmlNode *element,
                                             const char *name, lw_take_attribute *take,
                                             void *target);
LW_MUST_USE lw_status lw_spec_read_attributes(lw_spec_reader *self, const xmlNode *element,
                                              lw_take_attribute *take, void *target);
/* With a NULL `take`, there may be none. */
LW_MUST_USE lw_status lw_spec_read_children(lw_spec_reader *self, xmlNode *element,
                                            lw_take_element *take, void *target);

/* Gives a block to the specification. A NULL block is a failed allocation. */
LW_MUST_USE lw_status lw_spec_keep(lw_spec_reader *self, void *block);
LW_MUST_USE lw_status lw_spec_name(lw_spec_reader *self, const char *value, const char **name);
LW_MUST_USE lw_status lw_spec_pattern(lw_spec_reader *self, const char *value, lw_grammar grammar,
                                      const lw_pattern **pattern);

/* The attributes and the children of <specification> that a <graph> has too. */
lw_take_attribute lw_take_port_count;
LW_MUST_USE lw_status lw_take_graph_part(lw_spec_reader *self, lw_stated_graph *graph,
                                         lw_stated_place place, xmlNode *element);

typedef enum lw_layer_element {
    LW_ELEMENT_LAYER,
    LW_ELEMENT_COUNTED,   /* <every>, <some>, <step> */
    LW_ELEMENT_UNCOUNTED, /* <none>, <only> */
    LW_ELEMENT_CLAUSE,    /* <where>, <except> */
} lw_layer_element;

/* For all but LW_ELEMENT_LAYER. Appends an lw_stated_layer * to `list`. `rule` may be NULL. */
LW_MUST_USE lw_status lw_read_selector(lw_spec_reader *self, xmlNode *element,
                                       lw_layer_element type, lw_rule *rule, lw_list *list);

#endif

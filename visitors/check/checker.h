/* What the parts of a check share. Each function gives its verdicts to the judge. */
#ifndef LW_VISITORS_CHECK_CHECKER_H
#define LW_VISITORS_CHECK_CHECKER_H

#include "statements.h"

#include <layerwalk/ports.h>

typedef struct lw_checker {
    const lw_network *network;
    lw_judge judge;
    bool ignores_counts; /* A rule may select any number of layers. */
} lw_checker;

/* `ports` has the layer or the graph. */
void lw_check_ports(lw_checker *self, lw_ports ports, const lw_stated_ports *stated, int line,
                    bool has_globs);
/* For a rule: all but the layer's name, operator, kind and family. */
void lw_check_details(lw_checker *self, const lw_stated_layer *stated, const lw_layer *layer);
/* Its family and its kind. Tells whether the kind is as stated. */
bool lw_check_kind(lw_judge *judge, const lw_stated_layer *stated, const lw_layer *layer);
/* For a <layer>: all but its name. */
void lw_check_statement(lw_checker *self, const lw_stated_layer *stated, const lw_layer *layer);
LW_MUST_USE lw_status lw_check_rule(lw_checker *self, const lw_rule *rule, lw_error *error);

#endif

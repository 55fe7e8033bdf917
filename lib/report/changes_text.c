/* The changes between two networks, for a person. */
#include "report/changes.h"
#include "report/plain.h"

#include <layerwalk/wording.h>

#include <string.h>

enum {
    MOST_LISTED = 50,
    LONGEST_VALUE = 100,
};

static void append_value(lw_text *text, const char *value, const char *other) {
    lw_text_excerpt(text, value[0] != '\0' ? value : "\"\"", other, LONGEST_VALUE);
}

void lw_text_difference(lw_text *text, const lw_difference *difference) {
    const char *const *values = difference->values;
    lw_text_append(text, difference->field);
    /* A number says less of a weight than a role does. */
    if (difference->differing > 0 && strncmp(difference->field, "input", strlen("input")) == 0) {
        lw_text_append(text, " (");
        append_value(text, values[1], "");
        lw_text_append(text, ")");
    }
    lw_text_append(text, ": ");
    if (difference->differing > 0) {
        lw_text_format(text, "%zu of %zu value%s, max error %.3g, relative L2 %.2g",
                       difference->differing, difference->count, lw_plural(difference->count),
                       difference->max_error, difference->relative_l2);
        return;
    }
    append_value(text, values[0], values[1]);
    lw_text_append(text, " -> ");
    append_value(text, values[1], values[0]);
}

typedef struct printer {
    FILE *stream;
    lw_text line;
} printer;

static void end_line(printer *self) {
    fprintf(self->stream, "%s\n", lw_make_printable(&self->line));
    lw_text_clear(&self->line);
}

static void print_heading(printer *self, const lw_changes *changes) {
    size_t counts[LW_CHANGE_CHANGED + 1] = {0};
    for (size_t i = 0; i < changes->change_count; i++) {
        counts[changes->changes[i].type]++;
    }
    const char *separator = "differ: ";
    for (size_t type = 0; type < LW_COUNT(counts); type++) {
        if (counts[type] > 0) {
            lw_text_format(&self->line, "%s%zu %s", separator, counts[type],
                           lw_change_type_name((lw_change_type)type));
            separator = ", ";
        }
    }
    if (changes->change_count == 0) {
        lw_text_append(&self->line, changes->weights_unread > 0
                                        ? "agree in structure only: weights are missing"
                                        : "agree in structure and weights");
    }
    end_line(self);
    for (int side = 0; side < 2; side++) {
        const lw_network *network = changes->networks[side];
        size_t layers = lw_network_layer_count(network);
        lw_text_format(&self->line, "  %c  ", "ab"[side]);
        if (lw_network_file_count(network) > 0) {
            lw_text_format(&self->line, "%s: %s, ", lw_network_file(network, 0),
                           lw_network_format(network));
        }
        lw_text_format(&self->line, "%zu layer%s", layers, lw_plural(layers));
        end_line(self);
    }
}

static void print_change(printer *self, const lw_change *change) {
    const char *const *names = change->names;
    static const char signs[] = {
        [LW_CHANGE_ADDED] = '+', [LW_CHANGE_REMOVED] = '-', [LW_CHANGE_CHANGED] = '~'};
    const lw_layer *layer = change->layers[names[1] != NULL];
    lw_text_format(&self->line, "%c %s (%s)", signs[change->type],
                   layer != NULL ? lw_layer_label(layer) : names[names[1] != NULL], change->title);
    if (names[0] != NULL && names[1] != NULL && strcmp(names[0], names[1]) != 0) {
        lw_text_format(&self->line, ", was %s", names[0]);
    } else if (change->type != LW_CHANGE_CHANGED && change->after != NULL) {
        lw_text_format(&self->line, ", after %s", lw_layer_label(change->after));
    }
    end_line(self);
    for (size_t i = 0; i < change->difference_count; i++) {
        lw_text_append(&self->line, "    ");
        lw_text_difference(&self->line, &change->differences[i]);
        end_line(self);
    }
}

/* A cut list has room for changes of structure first, which a retraining would otherwise bury. */
static void print_changes(printer *self, const lw_changes *changes, bool all) {
    size_t structural = 0;
    for (size_t i = 0; i < changes->change_count; i++) {
        structural += !lw_change_is_only_in_values(&changes->changes[i]);
    }
    size_t most = all ? changes->change_count : MOST_LISTED;
    size_t room[2] = {most, structural < most ? most - structural : 0};
    size_t left_out[2] = {0};
    for (size_t i = 0; i < changes->change_count; i++) {
        bool in_values = lw_change_is_only_in_values(&changes->changes[i]);
        if (room[in_values] > 0) {
            room[in_values]--;
            print_change(self, &changes->changes[i]);
        } else {
            left_out[in_values]++;
        }
    }
    if (left_out[0] + left_out[1] > 0) {
        fprintf(self->stream,
                "and %zu more, %zu of them only in the values of weights; --all lists them\n",
                left_out[0] + left_out[1], left_out[1]);
    }
}

static void print_totals(printer *self, const lw_changes *changes, bool all) {
    size_t renamed = 0;
    for (size_t i = 0; i < changes->renaming_count; i++) {
        const lw_renaming *renaming = &changes->renamings[i];
        bool is_layer = strcmp(renaming->what, "layer") == 0;
        renamed += is_layer;
        if (all || !is_layer) {
            lw_text_format(&self->line, "The %s %s is now called %s", renaming->what,
                           renaming->names[0], renaming->names[1]);
            end_line(self);
        }
    }
    fprintf(self->stream, "Compared %zu layer%s", changes->layers_paired,
            lw_plural(changes->layers_paired));
    if (renamed > 0) {
        fprintf(self->stream, " (%zu renamed)", renamed);
    }
    fprintf(self->stream, " and %zu weight%s%s.\n", changes->weights_compared,
            lw_plural(changes->weights_compared),
            changes->normalised ? ", after normalising both" : "");
    if (changes->layers_reshaped > 0) {
        fprintf(self->stream, "As a result, %zu other layer%s another shape.\n",
                changes->layers_reshaped, changes->layers_reshaped == 1 ? " has" : "s have");
    }
    if (changes->weights_rounded > 0) {
        fprintf(self->stream,
                "Not counted: %zu weight%s only by rounding to a narrower type or a grid.\n",
                changes->weights_rounded,
                changes->weights_rounded == 1 ? " that differs" : "s that differ");
    }
    if (changes->weights_refolded > 0) {
        fprintf(self->stream,
                "Not counted: %zu weight%s only as two foldings of a batch norm do, by at most "
                "0.05%% a channel.\n",
                changes->weights_refolded,
                changes->weights_refolded == 1 ? " that differs" : "s that differ");
    }
    if (changes->weights_unread > 0) {
        fprintf(self->stream, "Not compared: the values of %zu weight%s, which are missing.\n",
                changes->weights_unread, lw_plural(changes->weights_unread));
    }
}

lw_status lw_report_changes(const lw_changes *changes, bool all, FILE *stream, lw_error *error) {
    printer self = {.stream = stream};
    print_heading(&self, changes);
    fputs(changes->change_count > 0 ? "\n" : "", stream);
    print_changes(&self, changes, all);
    fputc('\n', stream);
    print_totals(&self, changes, all);
    lw_status status = lw_text_status(&self.line, error);
    lw_text_free(&self.line);
    return status;
}

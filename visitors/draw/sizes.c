/* The room that a box's words need. */
#include "captions.h"
#include "style.h"

#include <math.h>

enum {
    FIGURE_WIDTH = 44, /* Room for any figure, so that blocks with other values look the same. */
    COLUMN_GAP = 12,
    NARROWEST_BOX = 56,
};

double lw_heading_height(const lw_box *box) {
    return LW_TITLE_HEIGHT + (box->subtitle != NULL ? LW_TAG_HEIGHT : 0);
}

void lw_measure_layer(lw_box *box) {
    double width = lw_string_width(box->title, LW_TITLE_SIZE, true);
    if (box->subtitle != NULL) {
        width = fmax(width, lw_string_width(box->subtitle, LW_SMALL_SIZE, true));
    }
    for (size_t i = 0; i < box->rows.count; i++) {
        const lw_row *row = (const lw_row *)box->rows.items + i;
        double gap = row->role >= LW_ROW_LINE ? 0 : COLUMN_GAP;
        double value = lw_string_width(row->value, LW_SMALL_SIZE, row->role == LW_ROW_FIGURE);
        width = fmax(width, lw_string_width(row->label, LW_SMALL_SIZE, row->role == LW_ROW_NOTE) +
                                gap + fmax(value, row->role == LW_ROW_FIGURE ? FIGURE_WIDTH : 0));
    }
    box->area.width = fmax(NARROWEST_BOX, width + 2 * LW_PADDING);
    box->text_width = 2 * ceil(box->area.width / 2);
    box->area.height = lw_heading_height(box);
    if (box->rows.count > 0) {
        box->area.height += (double)box->rows.count * LW_ROW_HEIGHT + 2 * LW_ROW_MARGIN;
    }
}

void lw_measure_pill(lw_box *box) {
    bool is_reference = box->role == LW_BOX_REFERENCE;
    double width = is_reference ? lw_string_width(box->title, LW_SMALL_SIZE, false)
                                : lw_string_width(box->title, LW_NAME_SIZE, true);
    box->area.height = is_reference ? LW_TITLE_HEIGHT - LW_ROW_MARGIN : LW_TITLE_HEIGHT;
    if (box->subtitle != NULL) {
        width = fmax(width, lw_string_width(box->subtitle, LW_SMALL_SIZE, false));
        box->area.height += LW_ROW_HEIGHT;
    }
    box->area.width = fmax(NARROWEST_BOX, width + box->area.height * 0.8);
}

void lw_measure_port(lw_box *box) {
    box->area.width = box->area.height = LW_PORT_SIZE;
}

/* The count is on the left of the middle, and the names on its right. Layout adds the frame. */
void lw_measure_block(lw_box *box) {
    double names = box->subtitle != NULL ? lw_string_width(box->subtitle, LW_SMALL_SIZE, false) : 0;
    box->text_width = ceil(names) + 2 * LW_PADDING;
}

/* Layout gives it an area, and finds its heading a place in that. */
void lw_measure_outline(lw_box *box) {
    double width = lw_string_width(box->title, LW_NAME_SIZE, true);
    for (size_t i = 0; i < box->rows.count; i++) {
        const lw_row *row = (const lw_row *)box->rows.items + i;
        width = fmax(width, lw_string_width(row->label, LW_SMALL_SIZE, false));
    }
    box->heading.width = ceil(width);
    box->heading.height = (double)(box->rows.count + 1) * LW_ROW_HEIGHT + LW_ROW_MARGIN;
}

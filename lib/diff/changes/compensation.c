/* A converter may move a factor from one layer to a later one, or end a layer a step early. The
 * links between then differ, though the models do not. So a difference is cleared if every way on
 * from it soon reaches a link that is the same when both twins are computed through all of it. */
#include "diff/changes/changes.h"

typedef struct attempt {
    lw_twins *twins;
    lw_link *links[LW_MOST_LINKS_CLEARED]; /* The first, and those that read a dropped one. */
    int products[LW_MOST_LINKS_CLEARED];
    lw_measure measures[LW_MOST_LINKS_CLEARED]; /* Of those that take it back. */
    size_t count;
    size_t experiments;
} attempt;

static lw_status find_readers(lw_twins *self) {
    for (size_t i = 0; i < self->links.count; i++) {
        lw_link_in(&self->links, i)->readers.count = 0;
    }
    for (size_t i = 0; i < self->links.count; i++) {
        lw_link *link = lw_link_in(&self->links, i);
        lw_stretch stretch = {0};
        lw_status status = link->is_dropped ? LW_OK : lw_find_stretch(self, link, &stretch);
        for (size_t j = 0; status == LW_OK && j < stretch.sources.count; j++) {
            status = lw_list_push(&lw_link_in(&stretch.sources, j)->readers, &link, sizeof link,
                                  self->error);
        }
        for (size_t side = 0; status == LW_OK && side < 2; side++) {
            lw_link *inner = link->spots[side]->link;
            status = inner != NULL && inner != link
                         ? lw_list_push(&inner->readers, &link, sizeof link, self->error)
                         : LW_OK;
        }
        lw_stretch_free(&stretch);
        LW_TRY(status);
    }
    return LW_OK;
}

static bool has_link(const attempt *self, const lw_link *link) {
    for (size_t i = 0; i < self->count; i++) {
        if (self->links[i] == link) {
            return true;
        }
    }
    return false;
}

/* Adds them after the link at `index`, in order. What read a link that an earlier attempt dropped
 * now reads that link's sources. False if there are too many. */
static bool add_readers(attempt *self, size_t index, const lw_link *link, size_t *budget) {
    for (size_t i = 0; i < link->readers.count; i++) {
        lw_link *reader = lw_link_in(&link->readers, i);
        if (has_link(self, reader)) {
            continue;
        }
        if (*budget == 0 || self->count == LW_MOST_LINKS_CLEARED) {
            return false;
        }
        --*budget;
        if (reader->is_dropped) {
            if (!add_readers(self, index, reader, budget)) {
                return false;
            }
            continue;
        }
        size_t place = self->count++;
        for (; place > index + 1 && self->links[place - 1]->place > reader->place; place--) {
            self->links[place] = self->links[place - 1];
            self->products[place] = self->products[place - 1];
        }
        self->links[place] = reader;
        self->products[place] = self->products[index] + lw_host_of(self->twins, reader)->products;
    }
    return true;
}

/* False if the link cannot be given up. */
static bool drop(attempt *self, size_t index, lw_link *link) {
    size_t budget = LW_MOST_LINKS_CLEARED;
    link->is_dropped = !link->is_port && link->pairing != LW_PAIRED_BY_MAPPING &&
                       self->products[index] < LW_DEEPEST_FUSION &&
                       add_readers(self, index, link, &budget);
    return link->is_dropped;
}

/* Between quantised twins, a small loss further on proves little, so only other weights are. */
static bool is_open_to_doubt(const lw_twins *self, const lw_link *link) {
    bool has_other_weights = false;
    for (size_t i = 0; i < link->differences.count; i++) {
        has_other_weights |= lw_difference_in(&link->differences, i)->type == LW_DIFFERS_IN_WEIGHT;
    }
    bool is_beyond_doubt = link->is_outright && link->is_hidden;
    if (self->is_quantised) {
        is_beyond_doubt = link->is_aligned ? !has_other_weights && !link->measure.shapes_differ
                                           : link->is_outright;
    }
    return link->standing == LW_STANDING_DIFFERENT && link->finding == 0 && !is_beyond_doubt;
}

/* Where two ways meet, as at a residual sum, the change may have been made on both. */
static lw_status drop_other_sources(attempt *self, size_t index) {
    lw_stretch stretch;
    lw_status status = lw_find_stretch(self->twins, self->links[index], &stretch);
    for (size_t i = 0; i < stretch.sources.count && self->count + 1 < LW_MOST_LINKS_CLEARED; i++) {
        lw_link *source = lw_link_in(&stretch.sources, i);
        if (is_open_to_doubt(self->twins, source) && source->readers.count == 1 &&
            drop(self, index, source)) {
            /* Its readers may have taken the last place. */
            source->is_dropped = self->count < LW_MOST_LINKS_CLEARED;
            if (source->is_dropped) {
                self->links[self->count++] = source;
            }
        }
    }
    lw_stretch_free(&stretch);
    return status;
}

static lw_status takes_back(attempt *self, size_t index, bool *does) {
    lw_link *link = self->links[index];
    /* A sure difference needs another to undo it. Any other link may simply be a wrong one. */
    const lw_link *first = self->links[0];
    bool is_quantised = self->twins->is_quantised;
    bool is_sure = first->is_outright ||
                   (link->is_aligned &&
                    (is_quantised || (first->is_aligned && !first->measure.shapes_differ)));
    bool differs = link->standing == LW_STANDING_DIFFERENT;
    *does = false;
    if (is_sure && !differs) {
        return LW_OK;
    }
    lw_hearing hearing;
    self->experiments++;
    LW_TRY(lw_try_link(self->twins, link, true, &hearing));
    self->measures[index] = hearing.measure;
    /* Quantised results pass easily. So one that differed must be the better for it, and one that
     * did not must be no worse. */
    double share = differs ? lw_taken_back : 1 / lw_taken_back;
    *does = hearing.standing == LW_STANDING_SAME &&
            !(is_quantised && hearing.measure.relative_l2 > share * link->measure.relative_l2);
    return LW_OK;
}

static lw_status try_to_clear(attempt *self, bool *is_cleared) {
    lw_status status = LW_OK;
    *is_cleared = drop(self, 0, self->links[0]);
    for (size_t i = 1; status == LW_OK && *is_cleared && i < self->count; i++) {
        bool is_closed = self->links[i]->is_dropped;
        if (!is_closed) {
            status = drop_other_sources(self, i);
            status = status == LW_OK ? takes_back(self, i, &is_closed) : status;
        }
        *is_cleared = is_closed || drop(self, i, self->links[i]);
    }
    for (size_t i = 0; i < self->count; i++) {
        lw_link *link = self->links[i];
        link->is_dropped &= *is_cleared;
        if (*is_cleared) {
            link->standing = LW_STANDING_SAME;
            link->is_aligned = false;
            link->measure = self->measures[i];
        }
    }
    return status;
}

lw_status lw_clear_compensated(lw_twins *self) {
    size_t failures = 0;
    bool knows_readers = false;
    /* From the end, so that a difference which clears by itself cannot seem to undo an earlier one.
     */
    for (size_t i = self->links.count; i-- > 0 && failures < LW_MOST_FAILED_CLEARINGS;) {
        lw_link *link = lw_link_in(&self->links, i);
        if (!is_open_to_doubt(self, link)) {
            continue;
        }
        LW_TRY(knows_readers ? LW_OK : find_readers(self));
        knows_readers = true;
        attempt next = {.twins = self,
                        .links = {link},
                        .products = {lw_host_of(self, link)->products > 0},
                        .count = 1};
        bool is_cleared = false;
        LW_TRY(try_to_clear(&next, &is_cleared));
        failures += is_cleared ? 0 : next.experiments;
    }
    return LW_OK;
}

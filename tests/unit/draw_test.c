/* Overlays that a program makes, and the groups behind an overview. */
#include "../support/support.h"

#include <layerwalk/draw.h>
#include <layerwalk/groups.h>

#include <stdlib.h>

static const lw_category categories[] = {{"changed", LW_HUE_AMBER}, {"<removed>", LW_HUE_RED}};

/* Copies, called "0", "1" and so on. */
static lw_network *chain(int length) {
    lw_builder *builder = new_builder();
    char names[2][16] = {"x"};
    add_input(builder, "x", LW_FLOAT32, LW_SHAPE(1));
    for (int i = 0; i < length; i++) {
        snprintf(names[(i + 1) % 2], sizeof names[0], "%d", i);
        add_layer(builder, NULL, lw_descriptor_default(LW_KIND_COPY), LW_NAMES(names[i % 2]),
                  LW_NAMES(names[(i + 1) % 2]));
    }
    return finish(builder, names[length % 2]);
}

static char *picture_of(const lw_network *network, const lw_overlay *overlay,
                        lw_picture_format format) {
    char *picture = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&picture, &size);
    lw_draw_options options = {.format = format, .folding = LW_FOLD_ALWAYS, .overlay = overlay};
    ASSERT_OK(lw_draw(network, &options, stream, &error));
    fclose(stream);
    return picture;
}

static void assert_has(const char *picture, lw_names phrases) {
    for (size_t i = 0; i < phrases.count; i++) {
        ck_assert_msg(strstr(picture, phrases.values[i]) != NULL, "no %s", phrases.values[i]);
    }
}

START_TEST(categories_tag_layers_and_keep_them_unfolded) {
    lw_network *network = chain(30);
    lw_network *other = chain(40);
    const lw_mark marks[] = {
        {lw_network_layer(network, 10), .category = &categories[0], .note = "axis 1\nwas 2"},
        {lw_network_layer(other, 35), .category = &categories[1], .is_absent = true,
         .after = lw_network_layer(network, 18)},
        {lw_network_layer(other, 36), .category = &categories[1], .is_absent = true},
    };
    lw_overlay overlay = {"Changes", marks, LW_COUNT(marks), categories, .category_count = 2};
    char *picture = picture_of(network, &overlay, LW_PICTURE_SVG);
    assert_has(picture,
               LW_NAMES("data-count=\"10\"", "data-count=\"7\"", "data-count=\"11\"", ">Changes<",
                        "\"layer\" data-name=\"10\" data-kind=\"copy\" data-category=\"changed\"",
                        ">axis 1<", ">was 2<", "\"absent\" data-name=\"35\"",
                        "\"absent\" data-name=\"36\"", ">&lt;removed&gt;<"));
    free(picture);
    picture = picture_of(network, &overlay, LW_PICTURE_DOT);
    assert_has(picture,
               LW_NAMES("label=\"Changes\"", "copy\\nchanged\\n10  \\naxis 1", "copy\\n<removed>"));
    free(picture);
    lw_network_free(other);
    lw_network_free(network);
}
END_TEST

START_TEST(a_folded_box_shows_its_greatest_value_and_a_block_the_total) {
    lw_network *network = chain(10);
    lw_mark marks[10];
    for (size_t id = 0; id < LW_COUNT(marks); id++) {
        marks[id] =
            (lw_mark){lw_network_layer(network, id), .has_value = true, .value = id == 6 ? 50 : 2};
    }
    lw_overlay overlay = {.marks = marks, .mark_count = 10, .unit = LW_UNIT_COUNT, .adds_up = true};
    char *picture = picture_of(network, &overlay, LW_PICTURE_SVG);
    assert_has(picture, LW_NAMES("figure\">50<", ">68 in all<", "\"heat6 paper\""));
    free(picture);
    lw_network_free(network);
}
END_TEST

START_TEST(an_overview_takes_no_absent_layers) {
    lw_network *network = chain(2);
    lw_mark mark = {lw_network_layer(network, 0), .is_absent = true};
    lw_draw_options options = {.overlay = &(lw_overlay){.marks = &mark, .mark_count = 1},
                               .is_overview = true};
    ASSERT_FAILS(lw_draw(network, &options, stderr, &error), "no absent layers");
    lw_network_free(network);
}
END_TEST

/* Layer norms "0" to "5", and then a copy. */
static lw_network *norms(void) {
    static const char *const names[] = {"x", "0", "1", "2", "3", "4", "5", "y"};
    lw_builder *builder = new_builder();
    add_input(builder, "x", LW_FLOAT32, LW_SHAPE(2));
    for (size_t i = 1; i < LW_COUNT(names); i++) {
        lw_kind kind = i + 1 < LW_COUNT(names) ? LW_KIND_LAYER_NORM : LW_KIND_COPY;
        add_layer(builder, NULL, lw_descriptor_default(kind), LW_NAMES(names[i - 1]),
                  LW_NAMES(names[i]));
    }
    return finish(builder, "y");
}

START_TEST(a_layer_that_is_kept_apart_breaks_its_repeat) {
    lw_network *network = norms();
    const bool apart[7] = {[2] = true};
    lw_grouping *grouping = NULL;
    ASSERT_OK(lw_group_network(network, apart, &grouping, &error));
    const lw_group *first = lw_group_of(grouping, lw_network_layer(network, 0))->parent;
    const lw_group *odd = lw_group_of(grouping, lw_network_layer(network, 2))->parent;
    const lw_group *last = lw_group_of(grouping, lw_network_layer(network, 6))->parent;
    ck_assert_str_eq(lw_idiom_name(first->idiom), "repeat");
    ck_assert_uint_eq(first->child_count, 2);
    ck_assert_int_eq(odd->idiom, LW_IDIOM_SECTION);
    ck_assert_uint_eq(last->child_count, 3);
    ck_assert_int_eq(lw_membership_of(grouping, lw_network_layer(network, 6)), LW_MEMBER_PASSES);
    ck_assert_ptr_eq(lw_grouping_group(grouping, lw_grouping_count(grouping) - 1),
                     lw_grouping_root(grouping));
    lw_grouping_free(grouping);
    lw_network_free(network);
}
END_TEST

START_TEST(a_mark_on_another_network_is_refused) {
    lw_network *network = chain(2);
    lw_network *other = chain(2);
    lw_mark mark = {.layer = lw_network_layer(other, 0)};
    lw_draw_options options = {.overlay = &(lw_overlay){.marks = &mark, .mark_count = 1}};
    ASSERT_FAILS(lw_draw(network, &options, stderr, &error), "not on a layer of this network");
    lw_network_free(other);
    lw_network_free(network);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, categories_tag_layers_and_keep_them_unfolded);
    tcase_add_test(tests, a_folded_box_shows_its_greatest_value_and_a_block_the_total);
    tcase_add_test(tests, an_overview_takes_no_absent_layers);
    tcase_add_test(tests, a_layer_that_is_kept_apart_breaks_its_repeat);
    tcase_add_test(tests, a_mark_on_another_network_is_refused);
}

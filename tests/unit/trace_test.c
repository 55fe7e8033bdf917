/* The trace store: what a run keeps, what a failure leaves, and the migration of format 1. */
#include "../support/support.h"

#include "trace/database.h"

#include <layerwalk/backend.h>
#include <layerwalk/record.h>

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    LENGTH = 300000, /* More than one chunk. */
};

static lw_network *copying_network(void) {
    lw_builder *builder = new_builder();
    add_input(builder, "x", LW_FLOAT32, LW_SHAPE(LENGTH));
    add_layer(builder, "copy", lw_descriptor_default(LW_KIND_COPY), LW_NAMES("x"), LW_NAMES("y"));
    return finish(builder, "y");
}

static lw_status count_from_index(void *elements, size_t index, lw_array *inputs, lw_error *error) {
    (void)error;
    for (size_t i = 0; i < LENGTH; i++) {
        ((float *)elements)[i] = (float)(index + i);
    }
    inputs[0] = (lw_array){LW_FLOAT32, LW_SHAPE(LENGTH), elements};
    return LW_OK;
}

static void record(const char *path, const char *backend, lw_feed feed) {
    lw_network *network = copying_network();
    lw_recorder recorder = {0};
    feed.sample = count_from_index;
    feed.self = calloc(LENGTH, sizeof(float));
    ASSERT_OK(lw_trace_open(path, LW_TRACE_APPEND, &recorder.trace, &error));
    ASSERT_OK(lw_run(network, backend, &feed, lw_record_visitor(), &recorder, &error));
    lw_trace_close(recorder.trace);
    free(feed.self);
    lw_network_free(network);
}

static lw_trace *open_trace(const char *path, lw_trace_mode mode) {
    lw_trace *trace = NULL;
    ASSERT_OK(lw_trace_open(path, mode, &trace, &error));
    return trace;
}

static const lw_run_summary *runs_of(lw_trace *trace, size_t expected_count) {
    const lw_run_summary *runs = NULL;
    size_t count = 0;
    ASSERT_OK(lw_trace_runs(trace, &runs, &count, &error));
    ck_assert_uint_eq(count, expected_count);
    return runs;
}

/* Runs a statement behind the library's back, and gives the last number that it selects. */
static int64_t query(const char *path, const char *sql) {
    lw_trace *trace = open_trace(path, LW_TRACE_APPEND);
    int64_t result = 0;
    ASSERT_OK(lw_sql_integer(trace, sql, SQL_NO_VALUES, &result, &error));
    lw_trace_close(trace);
    return result;
}

static test_path copy_fixture(const char *name, const char *copy_name) {
    test_path path = scratch_path(copy_name);
    FILE *from = fopen(fixture_path(name).text, "rb");
    FILE *to = fopen(path.text, "wb");
    ck_assert(from != NULL && to != NULL);
    for (int byte = 0; (byte = fgetc(from)) != EOF;) {
        fputc(byte, to);
    }
    fclose(from);
    fclose(to);
    return path;
}

/* Reading checks each value against its hash. */
static size_t read_every_value(lw_trace *trace, const char *run) {
    lw_recording *recording = NULL;
    ASSERT_OK(lw_trace_load(trace, run, &recording, &error));
    size_t count = lw_recording_value_count(recording);
    for (size_t i = 0; i < count; i++) {
        lw_array array;
        ASSERT_OK(lw_recording_read(recording, lw_recording_value(recording, i), &array, &error));
        lw_array_free(&array);
    }
    lw_recording_free(recording);
    return count;
}

START_TEST(values_come_back_and_equal_chunks_are_stored_once) {
    test_path path = scratch_path("values.db");
    record(path.text, "reference", (lw_feed){.sample_count = 2});
    lw_recording *recording = NULL;
    ASSERT_OK(lw_recording_open(path.text, &recording, &error));
    ck_assert_uint_eq(lw_recording_value_count(recording), 6);
    const lw_recorded_value *last = lw_recording_value(recording, 5);
    ck_assert(last->sample == 1 && last->role == LW_VALUE_OUTPUT);
    ck_assert(last->statistics.min == 1 && last->statistics.max == LENGTH);
    lw_array array;
    ASSERT_OK(lw_recording_read(recording, last, &array, &error));
    for (size_t i = 0; i < LENGTH; i += LENGTH / 7) {
        ck_assert_double_eq(lw_array_get(&array, i), (double)i + 1);
    }
    lw_array_free(&array);
    lw_recording_free(recording);
    ck_assert_int_eq(query(path.text, "SELECT count(*) FROM chunks"), 4);
}

START_TEST(a_run_keeps_its_numerics_and_its_added_samples) {
    test_path path = scratch_path("declared.db");
    test_path merged = scratch_path("declared-merged.db");
    record(path.text, "reference:precision=tf32+accumulate-bf16+ftz+f32",
           (lw_feed){.sample_count = 3, .added_count = 2});
    lw_trace *trace = open_trace(merged.text, LW_TRACE_APPEND);
    ASSERT_OK(lw_trace_merge(trace, &(const char *){path.text}, 1, &error));
    const lw_run_summary *run = runs_of(trace, 1);
    ck_assert(run->precision == LW_FLOAT32 && run->numerics.accumulation == LW_BFLOAT16);
    ck_assert(run->numerics.tf32 && run->numerics.flush_to_zero && !run->numerics.floored_means);
    ck_assert(run->sample_count == 3 && run->added_count == 2);
    lw_trace_close(trace);
}

START_TEST(a_run_that_is_not_committed_leaves_no_file) {
    test_path path = scratch_path("abandoned.db");
    lw_network *network = copying_network();
    lw_trace *trace = open_trace(path.text, LW_TRACE_APPEND);
    ASSERT_OK(lw_trace_begin_run(trace, NULL, network, &(lw_run_info){.backend = "x"}, &error));
    lw_trace_close(trace);
    lw_network_free(network);
    ck_assert_int_ne(stat(path.text, &(struct stat){0}), 0);
}

START_TEST(format_1_is_read_in_place) {
    test_path path = copy_fixture("trace-v1.db", "read.db");
    ck_assert_int_eq(chmod(path.text, S_IRUSR), 0);
    lw_trace *trace = open_trace(path.text, LW_TRACE_READ);
    const lw_run_summary *runs = runs_of(trace, 2);
    ck_assert(runs[1].added_count == 0 && runs[1].unplaced_count == 0);
    size_t values = read_every_value(trace, "1") + read_every_value(trace, "2");
    ck_assert_int_eq(sqlite3_total_changes(trace->database), 0);
    lw_trace_close(trace);
    ck_assert_int_eq(query(path.text, "SELECT count(*) FROM tensor_values"), (int64_t)values);
    ck_assert_int_eq(query(path.text, "PRAGMA user_version"), 1);
}

START_TEST(format_1_is_migrated_with_the_first_run_that_is_committed) {
    test_path path = copy_fixture("trace-v1.db", "migrated.db");
    query(path.text, "UPDATE runs SET backend = 'mnn' WHERE id = 2");
    int64_t values = query(path.text, "SELECT count(*) FROM tensor_values");
    lw_network *network = copying_network();
    lw_trace *trace = open_trace(path.text, LW_TRACE_APPEND);
    ASSERT_OK(lw_trace_begin_run(trace, NULL, network, &(lw_run_info){.backend = "x"}, &error));
    lw_trace_abandon_run(trace);
    ck_assert(runs_of(trace, 2)[1].numerics.floored_means);
    ck_assert_int_eq(query(path.text, "PRAGMA user_version"), 1);

    /* Another handle migrates the file under this one. */
    record(path.text, "reference", (lw_feed){.sample_count = 1});
    ck_assert_int_eq(query(path.text, "PRAGMA user_version"), 2);
    const lw_run_summary *runs = runs_of(trace, 3);
    ck_assert(runs[1].numerics.floored_means && runs[1].numerics.fast_convolution);
    ck_assert(!runs[0].numerics.floored_means && !runs[2].numerics.floored_means);
    ck_assert_int_eq((int64_t)(read_every_value(trace, "1") + read_every_value(trace, "2")),
                     values);
    lw_trace_close(trace);
    lw_network_free(network);
}

static const struct damage {
    const char *sql;
    const char *phrase;
} damages[] = {
    {"UPDATE runs SET numerics = 'guesswork'", "unknown numerics"},
    {"UPDATE runs SET added_samples = 3", "more added samples than samples"},
    {"UPDATE runs SET added_samples = -1", "more added samples than samples"},
    {"UPDATE tensor_values SET shape = '[1, x]'", "no valid tensor, type or shape"},
    {"PRAGMA user_version = 3", "from a newer Layerwalk"},
};

START_TEST(damage_is_named) {
    char name[32];
    snprintf(name, sizeof name, "damaged-%d.db", _i);
    test_path path = copy_fixture("trace-v2.db", name);
    query(path.text, damages[_i].sql);
    char address[sizeof path.text + 2];
    snprintf(address, sizeof address, "%s@1", path.text);
    lw_recording *recording = NULL;
    ASSERT_FAILS(lw_recording_open(address, &recording, &error), damages[_i].phrase);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, values_come_back_and_equal_chunks_are_stored_once);
    tcase_add_test(tests, a_run_keeps_its_numerics_and_its_added_samples);
    tcase_add_test(tests, a_run_that_is_not_committed_leaves_no_file);
    tcase_add_test(tests, format_1_is_read_in_place);
    tcase_add_test(tests, format_1_is_migrated_with_the_first_run_that_is_committed);
    tcase_add_loop_test(tests, damage_is_named, 0, LW_COUNT(damages));
}

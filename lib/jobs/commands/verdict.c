/* Reading limits from the command line, and printing a verdict. */
#include "jobs/commands/verdict.h"

#include <layerwalk/output.h>
#include <layerwalk/report.h>
#include <layerwalk/witness.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

const lw_command_option lw_all_option = {.name = "all",
                                         .help = "List every culprit and every tensor."};
const lw_command_option lw_html_option = {
    .name = "html",
    .value = "FILE",
    .help = "Also write a report to explore in a browser.",
};
const lw_command_option lw_atol_option = {
    .name = "atol",
    .value = "X",
    .help = "Allow this absolute error, in place of the built-in limits.",
};
const lw_command_option lw_rtol_option = {
    .name = "rtol",
    .value = "X",
    .help = "Allow this relative error, likewise.",
};
const lw_command_option lw_tolerance_option = {
    .name = "tolerance",
    .value = "GLOB=ATOL,RTOL",
    .help = "The same, for the layers or tensors whose names match.",
    .repeats = true,
};
const lw_command_option lw_model_option = {
    .name = "model",
    .value = "MODEL",
    .help = "Where a run's model is now, if it has moved.",
    .repeats = true,
};
const lw_command_option lw_pairs_option = {
    .name = "pairs",
    .value = "FILE.xml",
    .help = "Which tensors of two different files are the same, where that is not found.",
};
const lw_command_option lw_allow_unjudged_option = {
    .name = "allow-unjudged",
    .help = "Let runs agree although an output or a layer could not be judged.",
};
const lw_command_option lw_no_explain_option = {
    .name = "no-explain",
    .help = "Only name the wrong layers: each by itself, in the order of the network.",
};
const lw_command_option lw_witness_option = {
    .name = "witness",
    .value = "TRACE",
    .help = "A run on another runtime: say whether it shares each fault.",
};
const lw_command_option lw_min_sqnr_option = {
    .name = "min-sqnr",
    .value = "[OUTPUT=]DB",
    .help = "Differ if an output's SQNR over all samples is lower.",
    .repeats = true,
};
const lw_command_option lw_min_top1_option = {
    .name = "min-top1",
    .value = "[OUTPUT=]SHARE",
    .help = "Differ if a smaller share of rows keep their best class.",
    .repeats = true,
};
const lw_command_option lw_min_top5_option = {
    .name = "min-top5",
    .value = "[OUTPUT=]SHARE",
    .help = "The same, for keeping it among the best five.",
    .repeats = true,
};
const lw_command_option lw_max_kl_option = {
    .name = "max-kl",
    .value = "[OUTPUT=]NATS",
    .help = "Differ if the mean KL divergence of scores or logits is higher.",
    .repeats = true,
};

static const lw_command_option *const mark_options[LW_METRIC_COUNT] = {
    [LW_METRIC_SQNR] = &lw_min_sqnr_option,
    [LW_METRIC_TOP1] = &lw_min_top1_option,
    [LW_METRIC_TOP5] = &lw_min_top5_option,
    [LW_METRIC_KL] = &lw_max_kl_option,
};

static bool parse_limit(const char *given, double *limit) {
    return given == NULL || (lw_parse_double(given, limit) && *limit >= 0);
}

static lw_status add_override(const char *given, lw_list *tolerances, lw_error *error) {
    char *pattern = strdup(given);
    if (pattern == NULL) {
        return LW_NO_MEMORY(error);
    }
    lw_tolerance tolerance = {.pattern = pattern};
    char *numbers = strrchr(pattern, '=');
    bool valid = numbers != NULL && strchr(numbers, ',') != NULL;
    if (valid) {
        *numbers++ = '\0';
        const char *absolute = strsep(&numbers, ",");
        valid =
            parse_limit(absolute, &tolerance.absolute) && parse_limit(numbers, &tolerance.relative);
    }
    lw_status status =
        valid ? lw_list_push(tolerances, &tolerance, sizeof tolerance, error)
              : LW_FAIL(error, LW_ERROR_INVALID,
                        "--tolerance is \"%s\"; it must look like 'conv*=1e-4,1e-2'", given);
    if (status != LW_OK) {
        free(pattern);
    }
    return status;
}

static lw_status add_mark(lw_metric metric, const char *given, lw_list *marks, lw_error *error) {
    const char *equals = strrchr(given, '=');
    bool is_share = metric == LW_METRIC_TOP1 || metric == LW_METRIC_TOP5;
    double least = metric == LW_METRIC_SQNR ? -INFINITY : 0;
    lw_pass_mark mark = {.metric = metric};
    if (!lw_parse_double(equals != NULL ? equals + 1 : given, &mark.value) ||
        !(mark.value >= least) || (is_share && mark.value > 1)) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "--%s is \"%s\"; it takes a number%s%s, with or without OUTPUT= before it",
                       mark_options[metric]->name, given, least == 0 ? " from 0" : "",
                       is_share ? " to 1" : "");
    }
    char *pattern = equals != NULL ? strndup(given, (size_t)(equals - given)) : NULL;
    mark.pattern = pattern;
    lw_status status = equals == NULL || pattern != NULL
                           ? lw_list_push(marks, &mark, sizeof mark, error)
                           : LW_NO_MEMORY(error);
    if (status != LW_OK) {
        free(pattern);
    }
    return status;
}

static lw_status read_marks(const lw_request *request, lw_list *marks, lw_error *error) {
    for (lw_metric metric = 0; metric < LW_METRIC_COUNT; metric++) {
        const lw_command_option *option = mark_options[metric];
        for (size_t i = 0; i < lw_request_count(request, option); i++) {
            LW_TRY(add_mark(metric, lw_request_value(request, option, i), marks, error));
        }
    }
    return LW_OK;
}

lw_status lw_read_tolerance(const lw_request *request, double *absolute, double *relative,
                            lw_error *error) {
    bool valid = parse_limit(lw_request_value(request, &lw_atol_option, 0), absolute) &&
                 parse_limit(lw_request_value(request, &lw_rtol_option, 0), relative);
    return valid ? LW_OK
                 : LW_FAIL(error, LW_ERROR_INVALID, "--atol and --rtol take a number from 0");
}

lw_status lw_read_judging(const lw_request *request, lw_judging *judging, lw_error *error) {
    lw_tolerance overall = {0};
    LW_TRY(lw_read_tolerance(request, &overall.absolute, &overall.relative, error));
    if (lw_request_count(request, &lw_atol_option) + lw_request_count(request, &lw_rtol_option) >
        0) {
        LW_TRY(lw_list_push(&judging->tolerances, &overall, sizeof overall, error));
    }
    for (size_t i = 0; i < lw_request_count(request, &lw_tolerance_option); i++) {
        LW_TRY(add_override(lw_request_value(request, &lw_tolerance_option, i),
                            &judging->tolerances, error));
    }
    LW_TRY(lw_request_values(request, &lw_model_option, &judging->models, error));
    LW_TRY(read_marks(request, &judging->marks, error));
    judging->options = (lw_diff_options){
        .caller = request->caller,
        .marks = {judging->marks.items, judging->marks.count},
        .models = {judging->models.items, judging->models.count},
        .tolerances = judging->tolerances.items,
        .tolerance_count = judging->tolerances.count,
        .allow_unjudged = lw_request_count(request, &lw_allow_unjudged_option) > 0,
        .no_explain = lw_request_count(request, &lw_no_explain_option) > 0,
    };
    const char *pairs = lw_request_value(request, &lw_pairs_option, 0);
    return pairs != NULL ? lw_tensor_pairs_read(pairs, &judging->options.pairs, error) : LW_OK;
}

lw_status lw_judge_traces(const lw_request *request, lw_judging *judging, lw_error *error) {
    lw_recording **runs = judging->recordings;
    LW_TRY(lw_read_judging(request, judging, error));
    judging->progress.request = request;
    judging->options.progress = lw_judging_progress(&judging->progress);
    LW_TRY(lw_recording_open(request->operands[0], &runs[0], error));
    if (request->operand_count == 1) {
        return lw_audit_run(runs[0], &judging->options, &judging->diff, error);
    }
    LW_TRY(lw_recording_open(request->operands[1], &runs[1], error));
    return lw_diff_runs(runs[0], runs[1], &judging->options, &judging->diff, error);
}

/* Whether one of the other words of the command, or a model behind them, is the same file. */
static bool is_an_input(const lw_request *request, const lw_diff *diff, const char *path) {
    bool same = false;
    for (size_t i = 0; !same && i < request->operand_count + request->options.count; i++) {
        const char *word = i < request->operand_count
                               ? request->operands[i]
                               : request->options.values[i - request->operand_count].value;
        char *file =
            word != NULL && word != path ? strndup(word, lw_trace_path_length(word)) : NULL;
        same = file != NULL &&
               (lw_same_file(file, path) ||
                (strchr(file, '=') != NULL && lw_same_file(strchr(file, '=') + 1, path)));
        free(file);
    }
    for (size_t side = 0; side < diff->side_count; side++) {
        same = same || lw_same_file(diff->sides[side].run.model_path, path);
    }
    return same;
}

/* Only loading a model tells which files are its own, so one that both sides share loads once. */
static lw_status protect_models(const lw_diff *diff, const char *path, lw_error *error) {
    const lw_run_summary *first = &diff->sides[0].run;
    const lw_run_summary *last = &diff->sides[diff->side_count - 1].run;
    bool is_shared = strcmp(first->model_path, last->model_path) == 0 &&
                     strcmp(first->weights_path, last->weights_path) == 0;
    LW_TRY(lw_protect_run(first, path, error));
    return is_shared ? LW_OK : lw_protect_run(last, path, error);
}

static lw_status write_report(const lw_request *request, const lw_judging *judging,
                              const lw_command_option *option, lw_error *error) {
    const lw_diff *diff = judging->diff;
    const char *path = lw_request_value(request, option, 0);
    if (path == NULL) {
        return LW_OK;
    }
    if (is_an_input(request, diff, path)) {
        return LW_FAIL(error, LW_ERROR_INVALID, "%s is one of the inputs; choose another report",
                       path);
    }
    LW_TRY(protect_models(diff, path, error));
    lw_output output;
    LW_TRY(lw_output_open(&output, path, error));
    lw_status status =
        option == &lw_junit_option
            ? lw_report_diff_junit(diff, output.stream, error)
            : lw_report_diff_html(diff, judging->recordings[0], judging->recordings[1],
                                  &judging->options, output.stream, error);
    return lw_output_close(&output, status, error);
}

/* The first line, which is the verdict, may be red or green. */
static lw_status print_report(const lw_diff *diff, bool in_full, const lw_console *console,
                              lw_error *error) {
    if (!console->has_colours) {
        return lw_report_diff(diff, in_full, console->text, error);
    }
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (stream == NULL) {
        return LW_NO_MEMORY(error);
    }
    lw_status status = lw_report_diff(diff, in_full, stream, error);
    status = fclose(stream) != 0 && status == LW_OK ? LW_NO_MEMORY(error) : status;
    if (status == LW_OK) {
        int length = (int)strcspn(text, "\n");
        fprintf(console->text, "\x1b[1;%dm%.*s\x1b[0m%s", diff->differ ? 31 : 32, length, text,
                text + length);
    }
    free(text);
    return status;
}

lw_status lw_give_verdict(const lw_request *request, lw_judging *judging, bool *differ,
                          lw_error *error) {
    const lw_diff *diff = judging->diff;
    const lw_console *console = &request->console;
    bool in_full = lw_request_count(request, &lw_all_option) > 0;
    LW_TRY(lw_heed_stop(request->caller, error));
    *differ = diff->differ;
    lw_status written = write_report(request, judging, &lw_junit_option, error);
    written = written == LW_OK ? write_report(request, judging, &lw_html_option, error) : written;
    /* A report that cannot be written must not lose the verdict of a long run. */
    bool wants_json = console->json != NULL && (console->verdict == NULL || console->text == NULL);
    LW_TRY(wants_json ? lw_report_diff_json(diff, console->json, error) : LW_OK);
    LW_TRY(console->text != NULL ? print_report(diff, in_full, console, error) : LW_OK);
    if (console->verdict != NULL) {
        *console->verdict = judging->diff;
        judging->diff = NULL;
    }
    return written;
}

void lw_close_judging(lw_judging *judging) {
    for (size_t i = 0; i < judging->tolerances.count; i++) {
        free((char *)((lw_tolerance *)judging->tolerances.items)[i].pattern);
    }
    for (size_t i = 0; i < judging->marks.count; i++) {
        free((char *)((lw_pass_mark *)judging->marks.items)[i].pattern);
    }
    lw_list_free(&judging->tolerances);
    lw_list_free(&judging->marks);
    lw_list_free(&judging->models);
    free((void *)judging->options.pairs.values);
    lw_recording_free(judging->recordings[0]);
    lw_recording_free(judging->recordings[1]);
    lw_diff_free(judging->diff);
}

static lw_status consult_witness(const char *address, lw_judging *judging, lw_error *error) {
    lw_recording *witness = NULL;
    LW_TRY(lw_recording_open(address, &witness, error));
    const lw_recording *runs[2] = {judging->recordings[0], judging->recordings[1]};
    lw_status status = lw_consult_witness(runs, witness, &judging->options, judging->diff, error);
    lw_recording_free(witness);
    return status;
}

lw_status lw_run_on_traces(const lw_request *request, bool *differ, lw_error *error) {
    lw_judging judging = {0};
    lw_status status = lw_judge_traces(request, &judging, error);
    const char *witness = lw_request_value(request, &lw_witness_option, 0);
    if (status == LW_OK && witness != NULL) {
        status = consult_witness(witness, &judging, error);
    }
    if (status == LW_OK) {
        status = lw_give_verdict(request, &judging, differ, error);
    }
    lw_close_judging(&judging);
    return status;
}

/* The state of lw_advise(). Samples are streamed: only one's tensors are held at a time. */
#ifndef LW_JOBS_ADVISE_STUDY_H
#define LW_JOBS_ADVISE_STUDY_H

#include "explain/cost/simulator.h"

#include <layerwalk/advice.h>

/* Some roundings, and what they have done to the outputs. */
typedef struct lw_experiment {
    lw_selection selection;
    double *errors; /* By output that counts: the sum of squares over the samples so far. */
    double *requantised_errors; /* The same, as ONNX Runtime runs it: see lw_is_requantised(). */
    bool is_idle;
} lw_experiment;

typedef struct lw_study {
    const lw_advice_options *options;
    lw_advice *advice;
    lw_scheme scheme;
    const lw_tensor **outputs; /* Those that count, */
    double *signals;           /* and the sums of their squares. */
    size_t output_count;

    lw_array *inputs;
    lw_interpreter exact;
    lw_simulator *simulators; /* One for each thread. */
    size_t simulator_count;
    lw_crew crew;
    double done;    /* Experiments on a sample each, */
    double planned; /* and about how many there will be. */

    /* From the survey. */
    double *costs;         /* By source: the squared error that it alone gives the outputs. */
    bool *overflows;       /* By source. */
    double *multiply_adds; /* By layer id. */

    lw_arena *arena; /* The advice's. */
    lw_error *error;
} lw_study;

/* study.c */

/* Once the scheme is there. Close the study even if this fails. */
LW_MUST_USE lw_status lw_study_open(lw_study *self);
void lw_study_close(lw_study *self);
/* Runs the float model exactly. */
LW_MUST_USE lw_status lw_study_sample(lw_study *self, size_t sample);
LW_MUST_USE lw_status lw_new_experiments(lw_study *self, size_t count, lw_experiment **experiments);
/* On the sample at hand. */
LW_MUST_USE lw_status lw_run_experiments(lw_study *self, lw_experiment *experiments, size_t count);
/* The sum of the squared differences where the right value is finite; infinite if the other is not.
 */
double lw_squared_error(const lw_array *right, const lw_array *other);
/* The mean over the outputs of their squared relative errors. */
double lw_relative_square(const lw_study *self, const double *errors);

/* survey.c: measures each source of error, and all together. */
LW_MUST_USE lw_status lw_survey_sources(lw_study *self);

/* sift.c: measures many sources on the sample at hand, with an experiment for each that is new. */
LW_MUST_USE lw_status lw_sift_sources(lw_study *self, lw_experiment *experiments);

/* twin_check.c: adds the twin's own errors on the sample at hand. LW_SKIP if it cannot be run. */
LW_MUST_USE lw_status lw_measure_twin(lw_study *self, double *errors);

/* Some layers to keep, beside those that are kept already. */
typedef struct lw_move {
    const lw_list *layers; /* size_t: ids. */
    size_t size;           /* Of those that are not kept yet. */
    double worth;          /* The cost that goes with each of them. */
} lw_move;

typedef struct lw_contest {
    const bool *kept; /* By layer id. */
    const lw_move *moves;
    size_t count;
    double loss_before; /* The squared errors with `kept`, as it is and requantised, together. */
    size_t winner;
    const lw_experiment *result; /* The winner's, over all samples. */
} lw_contest;

/* contest.c: finds the move that gains the most for each of its layers. */
LW_MUST_USE lw_status lw_hold_contest(lw_study *self, lw_contest *contest);
size_t lw_count_rivals(size_t sample);

/* choose.c: ranks the layers, picks some, and verifies them. */
LW_MUST_USE lw_status lw_choose_layers(lw_study *self);

#endif

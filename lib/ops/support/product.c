/* Matrix products: OpenBLAS for floats, and exact loops for integers. */
#include "ops/support/product.h"

#include "ops/rounding/quirks.h"
#include "ops/rounding/sum.h"

#include <dlfcn.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>

/* CBLAS's own numbers. */
enum {
    ROW_MAJOR = 101,
    AS_STORED = 111,
    TRANSPOSED = 112,
};

lw_dtype lw_product_dtype(lw_dtype dtype) {
    if (lw_dtype_is_integer(dtype)) {
        return LW_INT64;
    }
    return dtype == LW_FLOAT64 ? LW_FLOAT64 : LW_FLOAT32;
}

static bool find_function(void *library, const char *name, void *function) {
    void *address = dlsym(library, name);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

#ifdef LW_SELF_CONTAINED
static const char blas_name[] = "liblayerwalk-blas.so";
#else
static const char blas_name[] = "libopenblas.so.0";
#endif

/* OpenBLAS reserves 128 MiB at its first product, and tries for ever if that fails. */
static lw_status require_address_space(lw_error *error) {
    const size_t needed = (size_t)192 << 20;
    void *room = mmap(NULL, needed, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED) {
        return LW_FAIL(error, LW_ERROR_LIMIT,
                       "matrix products need %zu MiB more address space than `ulimit -v` leaves",
                       needed >> 20);
    }
    munmap(room, needed);
    return LW_OK;
}

/* It starts a thread, with as much space again, for each processor that its loader may use. */
static void *open_on_one_processor(int flags) {
    cpu_set_t usable;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    bool is_narrowed = sched_getaffinity(0, sizeof usable, &usable) == 0 &&
                       sched_setaffinity(0, sizeof one, &one) == 0;
    void *library = dlopen(blas_name, flags);
    if (is_narrowed) {
        sched_setaffinity(0, sizeof usable, &usable);
    }
    return library;
}

/* Only a run that multiplies loads it. RTLD_NODELETE keeps the functions valid after dlclose(). */
static lw_status load_blas(lw_engine *engine, lw_error *error) {
    const int flags = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE;
    void *library = dlopen(blas_name, flags | RTLD_NOLOAD);
    if (library == NULL) {
        LW_TRY(require_address_space(error));
        library = open_on_one_processor(flags);
    }
    if (library == NULL) {
        return LW_FAIL(error, LW_ERROR_BACKEND,
                       "matrix products need OpenBLAS (Debian: libopenblas0): %s", dlerror());
    }
    lw_blas blas = {0};
    void (*set_threads)(int) = NULL;
    bool complete = find_function(library, "cblas_sgemm", &blas.sgemm) &&
                    find_function(library, "cblas_dgemm", &blas.dgemm) &&
                    find_function(library, "openblas_set_num_threads", &set_threads);
    dlclose(library);
    if (!complete) {
        return LW_FAIL(error, LW_ERROR_BACKEND, "%s lacks the CBLAS functions", blas_name);
    }
    /* Its own threads would spin between products, in the way of the engine's. */
    set_threads(1);
    engine->blas = blas;
    return LW_OK;
}

static void *address_of(const lw_array *array, size_t index) {
    return (uint8_t *)array->data + index * (size_t)lw_dtype_describe(array->dtype)->bits / 8;
}

/* `result` starts as zeros. Unsigned arithmetic wraps, and is right for signed values too. */
static void multiply_integers(const lw_product *product, uint64_t *result) {
    const uint64_t *a = address_of(product->a.array, product->a.start);
    const uint64_t *b = address_of(product->b.array, product->b.start);
    size_t b_step = product->b.transposed ? product->depth : 1;
    for (size_t row = 0; row < product->rows; row++) {
        uint64_t *sums = result + row * product->columns;
        for (size_t k = 0; k < product->depth; k++) {
            uint64_t factor =
                a[product->a.transposed ? k * product->rows + row : row * product->depth + k];
            const uint64_t *b_row = b + (product->b.transposed ? k : k * product->columns);
            for (size_t column = 0; column < product->columns; column++) {
                sums[column] += factor * b_row[column * b_step];
            }
        }
    }
}

typedef struct float_product {
    const lw_blas *blas;
    const lw_product *product;
    const lw_array *result;
    size_t start;
    bool by_rows; /* Each share takes some of the result's rows, or else of its columns. */
} float_product;

static void multiply_floats(void *context, lw_share share) {
    const float_product *self = context;
    const lw_product *product = self->product;
    size_t row = self->by_rows ? share.first : 0;
    size_t column = self->by_rows ? 0 : share.first;
    int rows = (int)(self->by_rows ? share.end - row : product->rows);
    int columns = (int)(self->by_rows ? product->columns : share.end - column);
    int depth = (int)product->depth;
    int width = (int)product->columns;
    size_t a_skip = product->a.transposed ? row : row * product->depth;
    size_t b_skip = product->b.transposed ? column * product->depth : column;
    const void *a = address_of(product->a.array, product->a.start + a_skip);
    const void *b = address_of(product->b.array, product->b.start + b_skip);
    void *result = address_of(self->result, self->start + row * product->columns + column);
    int a_form = product->a.transposed ? TRANSPOSED : AS_STORED;
    int b_form = product->b.transposed ? TRANSPOSED : AS_STORED;
    int a_width = product->a.transposed ? (int)product->rows : depth;
    int b_width = product->b.transposed ? depth : width;
    if (product->a.array->dtype == LW_FLOAT32) {
        self->blas->sgemm(ROW_MAJOR, a_form, b_form, rows, columns, depth, 1, a, a_width, b,
                          b_width, 0, result, width);
    } else {
        self->blas->dgemm(ROW_MAJOR, a_form, b_form, rows, columns, depth, 1, a, a_width, b,
                          b_width, 0, result, width);
    }
}

lw_status lw_multiply_floats(lw_call *call, const lw_product *product, lw_array *result,
                             size_t start) {
    size_t count = product->rows * product->columns;
    if (product->rows > INT32_MAX || product->depth > INT32_MAX || product->columns > INT32_MAX) {
        return LW_FAIL(call->error, LW_ERROR_LIMIT, "a matrix has a side longer than %d",
                       INT32_MAX);
    }
    if (call->engine->blas.sgemm == NULL) {
        LW_TRY(load_blas(call->engine, call->error));
    }
    const size_t fewest_steps = (size_t)1 << 18;
    float_product work = {&call->engine->blas, product, result, start,
                          product->rows > product->columns};
    size_t side = work.by_rows ? product->rows : product->columns;
    size_t worthwhile = count * product->depth / fewest_steps;
    size_t shares = lw_engine_shares(call->engine, worthwhile < side ? worthwhile : side);
    lw_crew_share(&call->engine->crew, shares, side, multiply_floats, &work);
    return LW_OK;
}

lw_status lw_multiply(lw_call *call, const lw_product *product, lw_array *result, size_t start) {
    size_t count = product->rows * product->columns;
    void *target = address_of(result, start);
    if (result->dtype == LW_INT64 || product->depth == 0 || count == 0) {
        memset(target, 0, count * (size_t)lw_dtype_describe(result->dtype)->bits / 8);
        if (product->depth > 0 && count > 0) {
            multiply_integers(product, target);
        }
        return LW_OK;
    }
    if (result->dtype == LW_FLOAT32 && lw_multiplies_narrowly(call->engine)) {
        return lw_multiply_narrowly(call, product, target);
    }
    LW_TRY(lw_multiply_floats(call, product, result, start));
    if (call->engine->quirks != NULL && call->engine->quirks->saturated_pairs != NULL) {
        LW_TRY(lw_saturate_pairs(call, product, result, start));
    }
    bool is_disturbed = result->dtype == LW_FLOAT32 && call->engine->trial != NULL;
    return is_disturbed ? lw_disturb_product(call, product, target) : LW_OK;
}

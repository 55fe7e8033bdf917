/* PNG and PDF, which librsvg and cairo make from the SVG. They bring some fifty libraries with
 * them, which would slow the start of every command, so they are loaded only here. */
#include "scene.h"

#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_PNG_SIDE = 32767, /* cairo's limit, in pixels. */
    MOST_PIXELS = 64000000,
    LONGEST_PDF_SIDE = 14400, /* The limit of PDF viewers, in points. */
    MOST_PDF_BOXES = 5000,
    CAIRO_RGB24 = 1,
};

static const double best_png_scale = 2;
static const double least_png_scale = 0.6; /* Below this, text cannot be read. */

typedef int (*byte_sink)(void *stream, const unsigned char *bytes, unsigned count);

typedef struct library {
    void *(*parse)(const char *svg, size_t size, void *error);
    int (*render)(void *document, void *painter, const lw_area *viewport, void *error);
    void (*release)(void *document);
    void *(*new_image)(int format, int width, int height);
    int (*write_png)(void *surface, byte_sink sink, void *stream);
    void *(*new_pdf)(byte_sink sink, void *stream, double width, double height);
    void (*finish)(void *surface);
    int (*surface_status)(void *surface);
    void (*free_surface)(void *surface);
    void *(*new_painter)(void *surface);
    void (*free_painter)(void *painter);
} library;

static const struct symbol {
    const char *name;
    size_t offset;
} symbols[] = {
    {"rsvg_handle_new_from_data", offsetof(library, parse)},
    {"rsvg_handle_render_document", offsetof(library, render)},
    {"g_object_unref", offsetof(library, release)},
    {"cairo_image_surface_create", offsetof(library, new_image)},
    {"cairo_surface_write_to_png_stream", offsetof(library, write_png)},
    {"cairo_pdf_surface_create_for_stream", offsetof(library, new_pdf)},
    {"cairo_surface_finish", offsetof(library, finish)},
    {"cairo_surface_status", offsetof(library, surface_status)},
    {"cairo_surface_destroy", offsetof(library, free_surface)},
    {"cairo_create", offsetof(library, new_painter)},
    {"cairo_destroy", offsetof(library, free_painter)},
};

/* GLib cannot be unloaded, so the library stays. */
static lw_status load(library *api, lw_error *error) {
    void *handle = dlopen("librsvg-2.so.2", RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    for (size_t i = 0; i < LW_COUNT(symbols); i++) {
        void *address = handle != NULL ? dlsym(handle, symbols[i].name) : NULL;
        if (address == NULL) {
            return LW_FAIL(error, LW_ERROR_UNSUPPORTED,
                           "PNG and PDF need librsvg 2.46 or later (Debian's librsvg2-2): %s",
                           dlerror());
        }
        memcpy((char *)api + symbols[i].offset, &address, sizeof address);
    }
    return LW_OK;
}

/* Claims success; the stream remembers a failure. */
static int write_bytes(void *stream, const unsigned char *bytes, unsigned count) {
    fwrite(bytes, 1, count, stream);
    return 0;
}

static lw_status paint(const char *svg, size_t size, lw_area page, bool is_pdf, FILE *stream,
                       lw_error *error) {
    library api;
    LW_TRY(load(&api, error));
    void *document = api.parse(svg, size, NULL);
    if (document == NULL) {
        return LW_FAIL(error, LW_ERROR_LIMIT, "librsvg cannot read a picture this large; use .svg");
    }
    void *surface = is_pdf ? api.new_pdf(write_bytes, stream, page.width, page.height)
                           : api.new_image(CAIRO_RGB24, (int)page.width, (int)page.height);
    void *painter = api.new_painter(surface);
    bool is_done = api.surface_status(surface) == 0 && api.render(document, painter, &page, NULL);
    api.free_painter(painter);
    is_done = is_done && (is_pdf || api.write_png(surface, write_bytes, stream) == 0);
    api.finish(surface);
    is_done = is_done && api.surface_status(surface) == 0;
    api.free_surface(surface);
    api.release(document);
    return is_done ? LW_OK : LW_FAIL(error, LW_ERROR_MEMORY, "cairo could not paint the picture");
}

static lw_status convert(const lw_scene *scene, double scale, FILE *stream, lw_error *error) {
    lw_area page = lw_scene_page(scene);
    page = (lw_area){.width = ceil(page.width * scale), .height = ceil(page.height * scale)};
    char *svg = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&svg, &size);
    if (memory == NULL) {
        return LW_NO_MEMORY(error);
    }
    lw_status status = lw_render_svg(scene, memory, error);
    bool is_whole = !ferror(memory);
    if ((fclose(memory) != 0 || !is_whole) && status == LW_OK) {
        status = LW_NO_MEMORY(error);
    }
    if (status == LW_OK) {
        status =
            paint(svg, size, page, scene->plan.options.format == LW_PICTURE_PDF, stream, error);
    }
    free(svg);
    return status;
}

static const char advice[] = "draw it as .svg or .html, folded, or a part with --from and --to";

lw_status lw_render_png(const lw_scene *scene, FILE *stream, lw_error *error) {
    lw_area page = lw_scene_page(scene);
    double scale = fmin((LONGEST_PNG_SIDE - 1) / fmax(page.width, page.height),
                        sqrt(MOST_PIXELS / (page.width * page.height)));
    if (scale < least_png_scale) {
        return LW_FAIL(error, LW_ERROR_LIMIT,
                       "the picture is %.0f by %.0f points, too large to read as a PNG; %s",
                       page.width, page.height, advice);
    }
    return convert(scene, fmin(scale, best_png_scale), stream, error);
}

lw_status lw_render_pdf(const lw_scene *scene, FILE *stream, lw_error *error) {
    lw_area page = lw_scene_page(scene);
    if (scene->layer_boxes > MOST_PDF_BOXES) {
        return LW_FAIL(error, LW_ERROR_LIMIT,
                       "the picture has %zu layers, and a PDF may have %d; %s", scene->layer_boxes,
                       MOST_PDF_BOXES, advice);
    }
    return convert(scene, fmin(1, (LONGEST_PDF_SIDE - 1) / fmax(page.width, page.height)), stream,
                   error);
}

/* From a network to a picture: scene, layout, renderer. */
#include <layerwalk/draw.h>

#include "layout.h"

#include <string.h>
#include <strings.h>

typedef struct renderer {
    const char *extension;
    bool needs_layout;
    lw_status (*render)(const lw_network *network, const lw_diagram *diagram, FILE *stream,
                        lw_error *error);
} renderer;

static const renderer renderers[] = {
    [LW_PICTURE_SVG] = {".svg", true, lw_render_svg},
    [LW_PICTURE_DOT] = {".dot", false, lw_render_dot},
};

lw_status lw_picture_format_of(const char *path, lw_picture_format *format, lw_error *error) {
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension != NULL && i < LW_COUNT(renderers); i++) {
        if (strcasecmp(extension, renderers[i].extension) == 0) {
            *format = (lw_picture_format)i;
            return LW_OK;
        }
    }
    return LW_FAIL(error, LW_ERROR_UNSUPPORTED,
                   "cannot draw %s: the name must end in .svg or .dot (rsvg-convert turns SVG into "
                   "PNG or PDF)",
                   path);
}

lw_status lw_draw(const lw_network *network, const lw_draw_options *options, FILE *stream,
                  lw_error *error) {
    size_t format = options != NULL ? options->format : LW_PICTURE_SVG;
    if (format >= LW_COUNT(renderers)) {
        return LW_FAIL(error, LW_ERROR_INVALID, "%zu is not a picture format", format);
    }
    lw_diagram *diagram = NULL;
    lw_status status = lw_scene_build(network, &diagram, error);
    if (status == LW_OK && renderers[format].needs_layout) {
        status = lw_scene_place(network, diagram, error);
    }
    if (status == LW_OK) {
        status = renderers[format].render(network, diagram, stream, error);
    }
    lw_diagram_free(diagram);
    return status;
}

/* From a network to a picture: plan, scene, layout, renderer. */
#include "layout.h"

#include <string.h>
#include <strings.h>

typedef struct renderer {
    const char *extension;
    bool needs_layout;
    lw_status (*render)(const lw_scene *scene, FILE *stream, lw_error *error);
} renderer;

static const renderer renderers[] = {
    [LW_PICTURE_SVG] = {".svg", true, lw_render_svg},
    [LW_PICTURE_DOT] = {".dot", false, lw_render_dot},
    [LW_PICTURE_PNG] = {".png", true, lw_render_png},
    [LW_PICTURE_PDF] = {".pdf", true, lw_render_pdf},
    [LW_PICTURE_ELEMENT] = {"", true, lw_render_svg},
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
                   "cannot draw %s: the name must end in .svg, .png, .pdf or .dot", path);
}

static lw_status draw(lw_scene *scene, FILE *stream, lw_error *error) {
    const renderer *chosen = &renderers[scene->plan.options.format];
    if (scene->plan.options.is_overview) {
        LW_TRY(lw_scene_overview(scene, error));
    } else {
        LW_TRY(lw_scene_build(scene, error));
        LW_TRY(chosen->needs_layout ? lw_scene_place(scene, error) : LW_OK);
    }
    return chosen->render(scene, stream, error);
}

lw_status lw_draw(const lw_network *network, const lw_draw_options *options, FILE *stream,
                  lw_error *error) {
    options = options != NULL ? options : &(lw_draw_options){0};
    if ((size_t)options->format >= LW_COUNT(renderers)) {
        return LW_FAIL(error, LW_ERROR_INVALID, "%d is not a picture format", options->format);
    }
    lw_scene scene = {0};
    lw_status status = lw_plan_open(&scene.plan, network, options, error);
    status = status == LW_OK ? draw(&scene, stream, error) : status;
    lw_diagram_free(scene.diagram);
    lw_grouping_free(scene.grouping);
    lw_plan_close(&scene.plan);
    return status;
}

#include "admin/assets.h"

#include "base/alloc.h"
#include "page_files.h" /* made by cmake/page.cmake */

static const struct asset ASSETS[] = {
    {"/", "text/html; charset=utf-8", {INDEX_HTML, sizeof INDEX_HTML - 1}},
    {"/page.css", "text/css; charset=utf-8", {PAGE_CSS, sizeof PAGE_CSS - 1}},
    {"/page.js", "text/javascript; charset=utf-8", {PAGE_JS, sizeof PAGE_JS - 1}},
    {"/chart.js", "text/javascript; charset=utf-8", {CHART_JS, sizeof CHART_JS - 1}},
    {"/format.js", "text/javascript; charset=utf-8", {FORMAT_JS, sizeof FORMAT_JS - 1}},
    {"/icon.svg", "image/svg+xml", {ICON_SVG, sizeof ICON_SVG - 1}},
};

const struct asset *asset_find(const char *path)
{
    for (size_t i = 0; i < COUNT(ASSETS); i++)
        if (strcmp(path, ASSETS[i].path) == 0)
            return &ASSETS[i];
    return NULL;
}

#include "daemon/http/assets.h"

#include <build.h>

#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n"                                                               \
            ".global " #name "\n.hidden " #name "\n" #name ": .incbin \"" path                     \
            "\"\n.byte 0\n.popsection");                                                           \
    extern const char(name)[]

EMBED(openapi_json, GENERATED "/openapi.json");
EMBED(status_html, "daemon/status/status.html");
EMBED(status_css, "daemon/status/status.css");
EMBED(status_js, "daemon/status/status.js");
EMBED(charts_js, "daemon/status/charts.js");

static const struct asset assets[ROUTES] = {
    [ROUTE_OPENAPI] = {"application/json", openapi_json},
    [ROUTE_STATUS] = {"text/html; charset=utf-8", status_html},
    [ROUTE_STATUS_STYLE] = {"text/css; charset=utf-8", status_css},
    [ROUTE_STATUS_SCRIPT] = {"text/javascript; charset=utf-8", status_js},
    [ROUTE_STATUS_CHARTS] = {"text/javascript; charset=utf-8", charts_js},
};

const struct asset *asset_of(enum route route)
{
    return assets[route].text ? &assets[route] : NULL;
}

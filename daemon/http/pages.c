#include "daemon/http/pages.h"

#include "core/text/collator.h"
#include "core/vulkan/vulkan.h"
#include "daemon/http/assets.h"
#include "daemon/http/metrics_page.h"

#include <cjson/cJSON.h>
#include <stdlib.h>

static void describe_device(cJSON *info, struct engine *vulkan)
{
    if (!vulkan) {
        cJSON_AddNullToObject(info, "device");
        return;
    }
    const struct device_info *device = vulkan_device(vulkan);
    cJSON *object = cJSON_AddObjectToObject(info, "device");
    cJSON_AddStringToObject(object, "name", device->name);
    cJSON_AddStringToObject(object, "type", device_type_names[device->type]);
    cJSON_AddStringToObject(object, "driver", device->driver);
    cJSON_AddNumberToObject(object, "subgroup_size", device->lanes);
    cJSON_AddBoolToObject(object, "available", engine_available(vulkan));
}

static void describe_limits(cJSON *info, const struct config *config)
{
    cJSON *limits = cJSON_AddObjectToObject(info, "limits");
    cJSON_AddNumberToObject(limits, "max_body", (double)config->max_body);
    cJSON_AddNumberToObject(limits, "max_keys", (double)config->max_keys);
    cJSON_AddNumberToObject(limits, "max_rows", (double)config->max_keys);
    cJSON_AddNumberToObject(limits, "max_depth", LIMIT_DEPTH);
    cJSON_AddNumberToObject(limits, "max_columns", LIMIT_COLUMNS);
    cJSON_AddNumberToObject(limits, "max_key_columns", QUERY_MAX_COLUMNS);
    cJSON_AddNumberToObject(limits, "max_connections", (double)config->max_connections);
    cJSON_AddNumberToObject(limits, "memory", (double)config->memory);
    cJSON_AddNumberToObject(limits, "max_shared", (double)config->max_shared);
}

static enum MHD_Result reply_info(struct request *request)
{
    const struct server *server = request->server;
    cJSON *info = cJSON_CreateObject();
    cJSON_AddStringToObject(info, "version", ARGSORTD_VERSION);
    cJSON_AddStringToObject(info, "engine", engine_names[server->config.engine]);
    describe_device(info, server_vulkan(server));
    const char *no_device =
        server->state == SERVER_STARTING ? "the daemon is starting" : server->no_device.detail;
    cJSON_AddItemToObject(info, "no_device",
                          server_vulkan(server) ? cJSON_CreateNull()
                                                : cJSON_CreateString(no_device));
    cJSON *cpu = cJSON_AddObjectToObject(info, "cpu");
    cJSON_AddStringToObject(cpu, "instructions",
                            instruction_names[server->context.cpu.instructions]);
    cJSON_AddNumberToObject(cpu, "threads", (double)server->config.threads);
    cJSON *names = cJSON_AddArrayToObject(info, "operations");
    for (size_t i = 0; i < OPERATIONS; i++)
        cJSON_AddItemToArray(names, cJSON_CreateString(operations[i].name));
    names = cJSON_AddArrayToObject(info, "dtypes");
    for (enum dtype dtype = 0; dtype <= DTYPE_STRING; dtype++)
        cJSON_AddItemToArray(names, cJSON_CreateString(dtypes[dtype].name));
    cJSON_AddStringToObject(info, "icu", collator_version().text);
    const struct share *share = server->share;
    cJSON_AddItemToObject(info, "share_socket",
                          share ? cJSON_CreateString(share_name(share)) : cJSON_CreateNull());
    describe_limits(info, &server->config);

    char *text = cJSON_PrintUnformatted(info);
    enum MHD_Result result =
        text ? request_reply_text(request, "application/json", text_of(text)) : MHD_NO;
    cJSON_free(text);
    cJSON_Delete(info);
    return result;
}

static enum MHD_Result reply_metrics(struct request *request)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return MHD_NO;
    metrics_print(request->server, out);
    fclose(out);
    enum MHD_Result result = request_reply_text(request, "text/plain; version=0.0.4; charset=utf-8",
                                                (struct text){text, length});
    free(text);
    return result;
}

// Why the probe fails, or NULL.
static const char *trouble(const struct server *server, enum route probe)
{
    struct engine *vulkan = server_vulkan(server);
    enum server_state state = server->state;
    if (vulkan && vulkan_stuck(vulkan))
        return "the Vulkan driver has stopped responding, and only a restart will free it";
    if (probe == ROUTE_HEALTH)
        return NULL;
    if (state != SERVER_READY)
        return state == SERVER_STARTING ? "the daemon is starting" : "the daemon is draining";
    bool needs_device = server->config.require_gpu || server->config.engine == ENGINE_VULKAN;
    return needs_device && !engine_available(vulkan)
               ? "the Vulkan device was lost, and is being rebuilt"
               : NULL;
}

enum MHD_Result pages_reply(struct request *request)
{
    if (request->route == ROUTE_INFO)
        return reply_info(request);
    if (request->route == ROUTE_METRICS)
        return reply_metrics(request);
    const struct asset *asset = asset_of(request->route);
    if (asset)
        return request_reply_text(request, asset->content_type, text_of(asset->text));
    const char *cause = trouble(request->server, request->route);
    if (!cause)
        return request_reply_text(request, "text/plain", text_of("ok\n"));
    request_refuse(request, ERROR_NOT_READY, "%s", cause);
    return request_reply_refusal(request);
}

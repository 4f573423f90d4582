#include "daemon/net/problem.h"

#include <cjson/cJSON.h>
#include <microhttpd.h>

char *problem_print(enum error_code code, const char *detail)
{
    unsigned status = error_infos[code].status;
    cJSON *problem = cJSON_CreateObject();
    cJSON_AddStringToObject(problem, "title", MHD_get_reason_phrase_for(status));
    cJSON_AddNumberToObject(problem, "status", status);
    cJSON_AddStringToObject(problem, "code", error_infos[code].name);
    cJSON_AddStringToObject(problem, "detail", detail);
    char *text = cJSON_PrintUnformatted(problem);
    cJSON_Delete(problem);
    return text;
}

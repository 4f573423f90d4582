#include "api/openapi.h"

__asm__(".pushsection .rodata\n"
        ".global openapi_json\n"
        ".hidden openapi_json\n"
        "openapi_json:\n"
        ".incbin \"api/openapi.json\"\n"
        ".byte 0\n"
        ".popsection");

// ICU's data, from the file DATA, under the name by which ICU looks for it.
#include <unicode/uvernum.h>

#define PASTE(version) icudt##version##_dat
#define NAME(version) PASTE(version)

    .section .rodata
    .balign 16
    .globl NAME(U_ICU_VERSION_MAJOR_NUM)
NAME(U_ICU_VERSION_MAJOR_NUM):
    .incbin DATA

    .section .note.GNU-stack, "", %progbits

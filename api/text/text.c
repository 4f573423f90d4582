#include "api/text/text.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

size_t text_character_length(struct text text)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = (uint8_t)text.bytes[0];
    if (lead < 0x80)
        return 1;
    size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc0 || lead >= 0xf8 || length > text.length)
        return 0;
    uint32_t point = lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text.bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (text.bytes[i] & 0x3f);
    }
    bool surrogate = point >= 0xd800 && point < 0xe000;
    return point >= least[length] && point <= 0x10ffff && !surrogate ? length : 0;
}

bool text_equal_folded(struct text text, const char *word)
{
    return text.length == strlen(word) && strncasecmp(text.bytes, word, text.length) == 0;
}

bool text_starts_with(struct text text, const char *prefix)
{
    return text.length >= strlen(prefix) && memcmp(text.bytes, prefix, strlen(prefix)) == 0;
}

bool text_is_secret(struct text sent, struct text secret)
{
    volatile size_t difference = sent.length ^ secret.length;
    for (size_t i = 0; i < sent.length; i++)
        difference |= (uint8_t)(sent.bytes[i] ^ secret.bytes[i % secret.length]);
    return difference == 0;
}

struct text text_past_mark(struct text text)
{
    static const char mark[] = "\xef\xbb\xbf";
    return text_starts_with(text, mark)
               ? (struct text){text.bytes + strlen(mark), text.length - strlen(mark)}
               : text;
}

struct text text_trim(struct text text)
{
    while (text.length && isspace((uint8_t)text.bytes[0]))
        text = (struct text){text.bytes + 1, text.length - 1};
    while (text.length && isspace((uint8_t)text.bytes[text.length - 1]))
        text.length--;
    return text;
}

// C1 controls and the line and paragraph separators end lines in some log viewers.
static bool is_printable(struct text character)
{
    uint8_t lead = (uint8_t)character.bytes[0];
    if (character.length <= 1)
        return character.length && isprint(lead) && lead != '"' && lead != '\\';
    return !(lead == 0xc2 && (uint8_t)character.bytes[1] < 0xa0) &&
           !text_starts_with(character, "\u2028") && !text_starts_with(character, "\u2029");
}

struct quoted quote(struct text text)
{
    struct quoted quoted = {"\""};
    size_t used = 1;
    while (text.length && used + sizeof "\\xff...\"" <= sizeof quoted.text) {
        size_t length = text_character_length(text);
        if (is_printable((struct text){text.bytes, length})) {
            memcpy(quoted.text + used, text.bytes, length);
            used += length;
        } else {
            length = 1;
            used += (size_t)snprintf(quoted.text + used, sizeof "\\xff", "\\x%02x",
                                     (uint8_t)text.bytes[0]);
        }
        text = (struct text){text.bytes + length, text.length - length};
    }
    snprintf(quoted.text + used, sizeof quoted.text - used, "%s\"", text.length ? "..." : "");
    return quoted;
}

#include "core/text/collator.h"

#include "core/base/numbers.h"
#include "core/text/marks.h"

#include <ctype.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unicode/ucol.h>
#include <unicode/ustring.h>

enum { MAX_KEPT = 16, TAG_SIZE = 64, LONGEST_ON_STACK = 1024 };

struct collator {
    UCollator *icu; // only ever read, which ICU lets threads do at once
    atomic_size_t references;
    char tag[TAG_SIZE]; // in lower case
};

static struct {
    pthread_mutex_t lock;
    struct collator *kept[MAX_KEPT];
    size_t oldest;
} cache = {.lock = PTHREAD_MUTEX_INITIALIZER};

// A forked child would wait for ever for a lock that another thread held, be it the cache's or one
// that ICU takes to open or close a collator. So those are taken within this, which a fork awaits.
static pthread_rwlock_t fork_gate;

static void close_gate(void)
{
    pthread_rwlock_wrlock(&fork_gate);
}

static void open_gate(void)
{
    pthread_rwlock_unlock(&fork_gate);
}

static void make_gate(void)
{
    fork_gate = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

__attribute__((constructor)) static void watch_forks(void)
{
    make_gate();
    pthread_atfork(close_gate, open_gate, make_gate);
}

static bool refuse_form(struct error *error)
{
    return error_invalid(error, "is not a BCP 47 tag such as de or sv-SE");
}

static bool fold_tag(struct text tag, char folded[TAG_SIZE], struct error *error)
{
    if (tag.length >= TAG_SIZE)
        return error_invalid(error, "is longer than the %d characters that a tag may have",
                             TAG_SIZE - 1);
    for (size_t i = 0; i < tag.length; i++) {
        if (!isalnum((uint8_t)tag.bytes[i]) && tag.bytes[i] != '-')
            return refuse_form(error);
        folded[i] = (char)tolower((uint8_t)tag.bytes[i]);
    }
    folded[tag.length] = '\0';
    return tag.length || refuse_form(error);
}

// Closes the list.
static bool is_listed(UEnumeration *list, const char *name)
{
    UErrorCode status = U_ZERO_ERROR;
    const char *each = uenum_next(list, NULL, &status);
    while (each && strcmp(each, name) != 0)
        each = uenum_next(list, NULL, &status);
    uenum_close(list);
    return each != NULL;
}

// Shortens a locale's name to one that ICU lists. Given any other, it would fall back in silence,
// and remember the name for ever.
static bool shorten_to_known(char *name, UErrorCode *status)
{
    while (!is_listed(uloc_openAvailableByType(ULOC_AVAILABLE_WITH_LEGACY_ALIASES, status), name)) {
        char *last = strrchr(name, '_');
        if (!last)
            return false;
        *last = '\0';
    }
    return true;
}

static bool has_its_type(const char *locale, UErrorCode *status)
{
    char type[TAG_SIZE];
    return !uloc_getKeywordValue(locale, "collation", type, sizeof type, status) ||
           is_listed(ucol_getKeywordValuesForLocale("collation", locale, false, status), type);
}

static bool open_icu(struct collator *collator, struct error *error)
{
    const char *tag = collator->tag;
    char asked[ULOC_FULLNAME_CAPACITY], locale[2 * ULOC_FULLNAME_CAPACITY] = "root";
    UErrorCode status = U_ZERO_ERROR;
    int32_t parsed = 0;
    uloc_forLanguageTag(tag, asked, sizeof asked, &parsed, &status);
    if (status != U_ZERO_ERROR || tag[parsed])
        return refuse_form(error);

    const char *keywords = strchrnul(asked, '@');
    bool known = strcmp(tag, "und") == 0 || strncmp(tag, "und-", strlen("und-")) == 0;
    if (!known) {
        snprintf(locale, sizeof locale, "%.*s", (int)(keywords - asked), asked);
        known = shorten_to_known(locale, &status);
    }
    snprintf(locale + strlen(locale), ULOC_FULLNAME_CAPACITY, "%s", keywords);
    if (known && has_its_type(locale, &status))
        collator->icu = ucol_open(locale, &status);
    if (collator->icu &&
        !strstr(keywords, "colnormalization=")) // or equivalent spellings may not tie
        ucol_setAttribute(collator->icu, UCOL_NORMALIZATION_MODE, UCOL_ON, &status);
    if (status == U_MEMORY_ALLOCATION_ERROR)
        return error_out_of_memory(error);
    return collator->icu ||
           error_invalid(error, known ? "has a setting that ICU does not know for that language"
                                      : "is not a language that ICU knows (und suits any)");
}

static struct collator *find_kept(const char *tag)
{
    struct collator *found = NULL;
    pthread_mutex_lock(&cache.lock);
    for (size_t i = 0; i < MAX_KEPT && !found; i++)
        if (cache.kept[i] && strcmp(cache.kept[i]->tag, tag) == 0)
            found = cache.kept[i];
    if (found)
        found->references++;
    pthread_mutex_unlock(&cache.lock);
    return found;
}

static void drop(struct collator *collator)
{
    if (!collator || --collator->references)
        return;
    ucol_close(collator->icu);
    free(collator);
}

static void keep(struct collator *collator)
{
    collator->references = 2; // the cache's and the caller's
    pthread_mutex_lock(&cache.lock);
    struct collator *evicted = cache.kept[cache.oldest];
    cache.kept[cache.oldest] = collator;
    cache.oldest = (cache.oldest + 1) % MAX_KEPT;
    pthread_mutex_unlock(&cache.lock);
    drop(evicted);
}

static struct collator *find_or_open(const char *tag, struct error *error)
{
    struct collator *collator = find_kept(tag);
    if (collator)
        return collator;
    if (!(collator = calloc(1, sizeof *collator))) {
        error_out_of_memory(error);
        return NULL;
    }
    memcpy(collator->tag, tag, strlen(tag));
    if (!open_icu(collator, error)) {
        free(collator);
        return NULL;
    }
    keep(collator);
    return collator;
}

struct collator *collator_hold(struct text tag, struct error *error)
{
    char folded[TAG_SIZE];
    if (!fold_tag(tag, folded, error))
        return NULL;
    pthread_rwlock_rdlock(&fork_gate);
    struct collator *collator = find_or_open(folded, error);
    pthread_rwlock_unlock(&fork_gate);
    return collator;
}

void collator_release(struct collator *collator)
{
    pthread_rwlock_rdlock(&fork_gate);
    drop(collator);
    pthread_rwlock_unlock(&fork_gate);
}

// `units` has room for twice the string's length.
static enum collator_fault make_key(const struct collator *collator, struct text string,
                                    UChar *units, char *key, size_t room, size_t *length)
{
    // ICU does not expect its input to change.
    const char *copy = memcpy(units + string.length, string.bytes, string.length);
    UErrorCode status = U_ZERO_ERROR;
    int32_t count;
    u_strFromUTF8(units, (int32_t)string.length, &count, copy, (int32_t)string.length, &status);
    if (U_FAILURE(status))
        return COLLATOR_NOT_UTF8;
    UChar *cut = NULL;
    if (marks_run_long(units, count) && !(units = cut = marks_cut_runs(units, &count)))
        return COLLATOR_NO_MEMORY;
    int32_t size = ucol_getSortKey(collator->icu, units, count, (uint8_t *)key,
                                   (int32_t)min_size(room, INT32_MAX));
    free(cut);
    *length = (size_t)size - 1;
    return size ? COLLATOR_OK : COLLATOR_NO_MEMORY;
}

enum collator_fault collator_make_key(const struct collator *collator, struct text string,
                                      char *key, size_t room, size_t *length)
{
    if (string.length <= LONGEST_ON_STACK) {
        UChar units[2 * LONGEST_ON_STACK];
        return make_key(collator, string, units, key, room, length);
    }
    if (string.length > COLLATOR_LONGEST)
        return COLLATOR_TOO_LONG;
    UChar *units = malloc(2 * string.length * sizeof *units);
    enum collator_fault fault =
        units ? make_key(collator, string, units, key, room, length) : COLLATOR_NO_MEMORY;
    free(units);
    return fault;
}

struct collator_version collator_version(void)
{
    struct collator_version version;
    _Static_assert(sizeof version.text >= U_MAX_VERSION_STRING_LENGTH, "room for any version");
    UVersionInfo numbers;
    u_getVersion(numbers);
    u_versionToString(numbers, version.text);
    return version;
}

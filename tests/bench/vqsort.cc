// Highway's vqsort as a peer for kernels.py. It sorts in place, so a sort is timed with its copy
// into warm memory. An argsort is a sort of pairs, timed with making them and taking them apart.
#include <chrono>
#include <cstring>
#include <hwy/contrib/sort/vqsort.h>
#include <hwy/targets.h>
#include <type_traits>
#include <vector>

struct Trial {
    const void *keys;
    int rows, length, key_size, is_float, wants_keys, repeats;
    void *results;
    double *seconds;
};

template <class Work> static double seconds_of(const Trial &t, Work sort_row)
{
    auto start = std::chrono::steady_clock::now();
    for (size_t row = 0; row < size_t(t.rows); row++)
        sort_row(row * t.length);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// The keys of pairs are unsigned.
template <class Key, class Word> static Word word_of(Key key)
{
    Word bits, top = Word(1) << (8 * sizeof(Word) - 1);
    memcpy(&bits, &key, sizeof bits);
    return std::is_floating_point_v<Key> && bits & top ? -bits : bits ^ top;
}

template <class Key, class Pair> static void run(const Trial &t)
{
    auto keys = static_cast<const Key *>(t.keys);
    auto sorted = static_cast<Key *>(t.results);
    auto order = static_cast<uint32_t *>(t.results);
    size_t length = t.length;
    std::vector<Pair> pairs(t.wants_keys ? 0 : length);

    auto sort = [&](size_t start) {
        memcpy(sorted + start, keys + start, length * sizeof(Key));
        hwy::VQSort(sorted + start, length, hwy::SortAscending());
    };
    auto argsort = [&](size_t start) {
        for (size_t i = 0; i < length; i++) {
            pairs[i].key = word_of<Key, decltype(Pair::key)>(keys[start + i]);
            pairs[i].value = i;
        }
        hwy::VQSort(pairs.data(), length, hwy::SortAscending());
        for (size_t i = 0; i < length; i++)
            order[start + i] = uint32_t(pairs[i].value);
    };
    for (int i = 0; i < t.repeats; i++)
        t.seconds[i] = t.wants_keys ? seconds_of(t, sort) : seconds_of(t, argsort);
}

// Better targets have lower bits.
extern "C" void vqsort_stop_at_avx2()
{
    hwy::DisableTargets(HWY_AVX2 - 1);
}

// Keys are signed integers or floats, of 4 bytes or of 8.
extern "C" void vqsort_run(const Trial *t)
{
    if (t->key_size == 4)
        t->is_float ? run<float, hwy::K32V32>(*t) : run<int32_t, hwy::K32V32>(*t);
    else
        t->is_float ? run<double, hwy::K64V64>(*t) : run<int64_t, hwy::K64V64>(*t);
}

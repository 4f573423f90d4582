// Coordinates for records whose keys tie, which a scale would heap on a few. Each of many equal cells
// elects one of its keys, most likely its commonest. That key's records are a *party*, and so are those
// between two such keys. A party gets places in proportion to its size, and an elected key's records
// share theirs out by their origins.
//
// The includer's exchange has room for a tile at CELLS_AT, and for PARTIES words at PARTIES_AT.

const uint OWN_PARTIES = ITEMS - 1, PARTIES = THREADS * OWN_PARTIES, CELLS = PARTIES / 2 - 1;
const uint FIRST_PARTY = 1;
const uint FINE_BITS = 32 - PLACE_BITS;

// A split may cut the first and the last key short, and their origins then lie in a narrower range.
shared uint first_origin, last_origin;

uint cell_of(Scale scale, word key)
{
    return scale_down(coordinate_of_key(scale, key), CELLS);
}

// A key that is torn between two candidates serves as well as any.
void stand_for_cell(uint item, Scale scale)
{
    coordinates[item] = cell_of(scale, keys[item]);
    UNROLLED(w, KEY_WORDS)
        STORE_RELAXED(exchange[CELLS_AT + coordinates[item] * KEY_WORDS + w], word_of(keys[item], w), gl_ScopeWorkgroup);
}

// Odd parties are the elected keys'. The padding's is the last.
void find_party(uint item)
{
    word elected = key_at(CELLS_AT + coordinates[item] * KEY_WORDS);
    uint own = 2 * coordinates[item] + (keys[item] < elected ? 0 : keys[item] == elected ? 1 : 2);
    coordinates[item] = holds(item) ? own : PARTIES - 1;
}

void count_parties(Scale scale)
{
    UNROLLED(i, OWN_PARTIES) exchange[PARTIES_AT + THREAD * OWN_PARTIES + i] = 0;
    if (THREAD == 0)
        first_origin = ~0u, last_origin = 0;
    EACH_ITEM(i, stand_for_cell(i, scale))
    barrier();
    EACH_ITEM(i, find_party(i))
    EACH_ITEM(i, atomicAdd(exchange[PARTIES_AT + coordinates[i]], 1))
    barrier();
}

void measure_ends(uint last_party)
{
    uint first = ~0u, last = 0;
    EACH_ITEM(i, first = min(first, mix(~0u, origins[i], coordinates[i] == FIRST_PARTY));
              last = max(last, mix(0, origins[i], coordinates[i] == last_party)))
    first = subgroupMin(first);
    last = subgroupMax(last);
    if (LANE == 0) {
        atomicMin(first_origin, first);
        atomicMax(last_origin, last);
    }
}

// Turns each count into the party's start, above the size that its origins may share.
void scan_parties()
{
    uint sizes[OWN_PARTIES], total = 0;
    UNROLLED(i, OWN_PARTIES) total += sizes[i] = exchange[PARTIES_AT + THREAD * OWN_PARTIES + i];
    uint start = workgroup_exclusive_add(total) << FINE_BITS;
    UNROLLED(i, OWN_PARTIES) {
        exchange[PARTIES_AT + THREAD * OWN_PARTIES + i] = start + (i % 2 != 0 ? sizes[i] : 0);
        start += sizes[i] << FINE_BITS;
    }
    barrier();
}

void spread_party(uint item, uint low_origin, uint stride)
{
    uint own = exchange[PARTIES_AT + coordinates[item]];
    coordinates[item] = (own & ~0u << FINE_BITS) + scale_down((origins[item] - low_origin) * stride, own << FINE_BITS);
}

void spread_parties_with_ends(Scale scale, uint stride, uint last_party)
{
    uint first = first_origin;
    uint first_stride = stride_for(scale.high_origin - first), last_stride = stride_for(last_origin - scale.low_origin);
    EACH_ITEM(i, bool is_first = coordinates[i] == FIRST_PARTY;
              spread_party(i, is_first ? first : scale.low_origin, is_first ? first_stride : coordinates[i] == last_party ? last_stride : stride))
}

// The coordinates are then places, with FINE_BITS of fraction.
void spread_parties()
{
    Scale scale = measure_records(true);
    count_parties(scale);
    uint last_party = 2 * cell_of(scale, word(scale.high)) + 1;
    bool ends_matter = exchange[PARTIES_AT + FIRST_PARTY] + exchange[PARTIES_AT + last_party] > TILE / 8;
    if (ends_matter)
        measure_ends(last_party);
    scan_parties();
    uint stride = stride_for(scale.high_origin - scale.low_origin);
    if (ends_matter) {
        spread_parties_with_ends(scale, stride, last_party);
    } else {
        EACH_ITEM(i, spread_party(i, scale.low_origin, stride))
    }
}

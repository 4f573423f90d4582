// Whether a row that goes through passes is in order, so that the first can copy it and the rest do
// nothing. Asking costs them 8%, so `divisions` is 0 unless the host has reason to think so.
//
// The first count writes the seed there if the row's keys ever fall. The memory starts as anything at
// all, which at worst has a row sorted that was in order.

bool in_order(uint row_number)
{
    return work.divisions != 0 && subgroup_count(subgroupBallot(U32_AT(work.divisions, row_number) != work.seed).xy) != 0;
}

void note_disorder(uint row_number)
{
    U32_AT(work.divisions, row_number) = work.seed;
}

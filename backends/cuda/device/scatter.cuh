// Device code for scatters in which several points may write one element. The results have the
// same bits on every run. `place` is a position in the destination, and a thread without a point
// passes `no_place`.

constexpr i64 no_place = i64(1ull << 63);

/// Combines x over the lanes of a warp that are in `peers`, as a tree in the order of the lanes.
/// Returns true for the first of those lanes, which has the result.
template <class T, class Combine> bool combine_peers(u32 peers, T& x, Combine combine) {
  const u32 lane = threadIdx.x % 32;
  u32 rank = __popc(peers & ((1u << lane) - 1)), later = peers & (~1u << lane);
  const bool leads = rank == 0;
  for (; __any_sync(~0u, later != 0); rank /= 2) {
    const T next = __shfl_sync(~0u, x, later != 0 ? __ffs(later) - 1 : lane);
    if (later != 0) x = combine(x, next);
    later &= ~__ballot_sync(~0u, rank % 2);
  }
  return leads;
}

// Within a block, the lanes of a warp combine first, and then the warps take turns.

template <class Write> void write_in_turns(bool writes, Write write) {
#pragma unroll 1
  for (u32 warp = 0; warp < 8; ++warp) {
    if (writes && threadIdx.x / 32 == warp) write();
    __syncthreads();
  }
}

/// `Value` is the type that an element of `base` stands for, such as bool for a byte.
template <class Monoid, class Value, class Stored, class Wide>
void combine_in_block(Stored* base, i64 place, Wide x) {
  const bool leads = combine_peers(__match_any_sync(~0u, place), x, Monoid::combine);
  write_in_turns(leads && place != no_place,
                 [&] { base[place] = to<Value>(Monoid::combine(to<Wide>(base[place]), x)); });
}

template <class Stored> void overwrite_in_block(Stored* base, i64 place, Stored x) {
  const bool is_last = __match_any_sync(~0u, place) >> threadIdx.x % 32 == 1;
  write_in_turns(is_last && place != no_place, [&] { base[place] = x; });
}

// Across the grid, the points meet in a hash table, where they combine only by atomic operations
// on integers, whose order does not matter. One kernel gives each place a slot, a second adds the
// terms of a sum, and a third moves the slots to the destination and empties them.

struct Slot {
  u64 key;   // The place plus 2^63, or 0 if the slot is free.
  u64 top;   // The greatest Rule::rank() of the slot's points.
  u64 high, low;
};

struct Record {
  u64 slot, bits;  // `slot` is ~0 for a thread without a point.
};

/// Neighbouring places get neighbouring slots. There are 2^Bits, and at most half are ever taken.
template <class Rule, int Bits, class T>
void enter(Slot* slots, Record* records, i64 point, i64 place, T x) {
  Record record{~0ull, bits_of(x)};
  if (place != no_place) {
    const u64 key = u64(place) + (1ull << 63);
    for (u64 probe = ((key / 32 * 0x9e3779b97f4a7c15ull) >> (64 - Bits)) + key % 32;; probe += 33) {
      record.slot = probe % (1ull << Bits);
      u64 seen = *(volatile u64*)&slots[record.slot].key;
      if (seen == 0) seen = atomicCAS(&slots[record.slot].key, 0ull, key);
      if (seen == 0 || seen == key) break;
    }
    const u64 rank = Rule::rank(x, point);
    u64* top = &slots[record.slot].top;
    if (*(volatile u64*)top < rank) atomicMax(top, rank);
  }
  records[point] = record;
}

template <class Rule> void add_terms(Slot* slots, const Record* records, i64 point) {
  const Record record = records[point];
  const bool has_point = record.slot != ~0ull;
  u64 high = 0, low = 0;
  if (has_point) Rule::split(record.bits, slots[record.slot].top, high, low);
  const u32 peers = __match_any_sync(~0u, record.slot);
  combine_peers(peers, high, fn::add<u64>);
  if (!combine_peers(peers, low, fn::add<u64>) || !has_point) return;
  if (high != 0) atomicAdd(&slots[record.slot].high, high);
  if (low != 0) atomicAdd(&slots[record.slot].low, low);
}

template <class Rule, class Value, class Stored>
void commit(Slot& slot, const Record* records, Stored* base) {
  if (slot.key == 0) return;
  Stored& element = base[i64(slot.key - (1ull << 63))];
  element = Rule::template result<Value>(element, slot, records);
  slot = {};
}

struct LastWins {
  template <class T> static u64 rank(T, i64 point) { return point; }
  template <class Value, class Stored>
  static Stored result(Stored, const Slot& slot, const Record* records) {
    return from_bits<Stored>(records[slot.top].bits);
  }
};

/// The maximum if Greatest, and otherwise the minimum. A NaN outranks every number.
template <class Wide, bool Greatest> struct Extreme {
  static constexpr u64 sign = 1ull << 63, flip = Greatest ? 0 : ~0ull;

  static u64 rank(Wide x, i64) {
    if constexpr (is_float<Wide>) {
      const u64 bits = bits_of(f64(x));
      return x != x ? ~0ull : (bits & sign ? ~bits : bits | sign) ^ flip;
    } else {
      return (is_signed<Wide> ? u64(i64(x)) ^ sign : u64(x)) ^ flip;
    }
  }

  template <class Value, class Stored>
  static Value result(Stored old, const Slot& slot, const Record*) {
    const u64 order = slot.top ^ flip;
    Wide x;
    if constexpr (is_float<Wide>) {
      x = Wide(slot.top == ~0ull ? not_a_number() : from_bits<f64>(order & sign ? order ^ sign : ~order));
    } else {
      x = Wide(is_signed<Wide> ? order ^ sign : order);
    }
    return to<Value>(Greatest ? fn::maximum(to<Wide>(old), x) : fn::minimum(to<Wide>(old), x));
  }
};

template <class Wide> struct ExactSum {
  static u64 rank(Wide, i64) { return 0; }
  static void split(u64 bits, u64, u64&, u64& low) { low = bits; }
  template <class Value, class Stored>
  static Value result(Stored old, const Slot& slot, const Record*) {
    return to<Value>(fn::add(to<Wide>(old), Wide(slot.low)));
  }
};

/// Floats are added in fixed point, with 84 bits below the largest term's leading one. Each half
/// has room for 2^20 terms. If the largest term is zero or not finite, the halves count terms.
template <> struct ExactSum<f64> {
  static constexpr u64 infinite = 0x7ffull << 52;

  static u64 rank(f64 x, i64) { return bits_of(fabs(x)); }

  /// Multiplies by a power of two in two steps, since the power may be out of range.
  static f64 scaled(f64 x, i32 power) {
    const auto two_to = [](i32 exponent) { return from_bits<f64>(u64(1023 + exponent) << 52); };
    return x * two_to(power / 2) * two_to(power - power / 2);
  }

  static void split(u64 bits, u64 top, u64& high, u64& low) {
    if (top == 0 || top >= infinite) {
      high = bits == top;
      low = bits == (top | 1ull << 63);
      return;
    }
    const f64 x = scaled(from_bits<f64>(bits), 1064 - i32(top >> 52));
    high = u64(i64(x));
    low = u64(i64((x - f64(i64(x))) * 0x1p42));
  }

  template <class Value, class Stored>
  static Value result(Stored old, const Slot& slot, const Record*) {
    f64 total;
    if (slot.top == 0) {
      total = slot.high != 0 ? 0.0 : -0.0;
    } else if (slot.top < infinite) {
      total = scaled(f64(i64(slot.high)) + f64(i64(slot.low)) * 0x1p-42, i32(slot.top >> 52) - 1064);
    } else if (slot.top > infinite || (slot.high != 0 && slot.low != 0)) {
      total = not_a_number();
    } else {
      total = slot.high != 0 ? infinity() : -infinity();
    }
    return to<Value>(to<f64>(old) + total);
  }
};

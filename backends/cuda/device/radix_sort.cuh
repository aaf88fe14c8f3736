// Device code for a stable sort of long rows, one byte at a time from the least significant.
//
// Each row is split into parts, and each part has a block of 256 threads. A pass is three kernels:
//
//   count     counts the digits in each part
//   add_up    turns each digit's counts into the number of such digits in earlier parts
//   scatter   moves each key, and its original position, to its place in the order of that digit
//
// No block waits for another, so the result does not depend on how the GPU schedules them.

/// An unsigned integer that sorts as x does, with both zeros equal and every NaN last.
template <class T> u64 radix_key(T x) {
  constexpr u64 ones = ~0ull >> (64 - 8 * sizeof(T)), sign = ones / 2 + 1;
  const u64 bits = bits_of(x);
  if constexpr (is_float<T> || is_half<T>) {
    const auto wide = widen(x);
    return wide != wide ? ones : wide == 0 ? sign : (bits & sign) != 0 ? bits ^ ones : bits | sign;
  } else {
    return is_signed<T> ? bits ^ sign : bits;
  }
}

/// The sum of x over this lane and the earlier lanes of its warp.
template <class T> T sum_up_to_lane(T x) {
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    const T other = __shfl_up_sync(~0u, x, distance);
    if (threadIdx.x % 32 >= distance) x += other;
  }
  return x;
}

/// The sum of x over the earlier threads of the block.
template <class T> T sum_before_thread(T x) {
  T total = sum_up_to_lane(x);
  T* const warps = shared_scratch<T>();
  if (threadIdx.x % 32 == 31) warps[threadIdx.x / 32] = total;
  __syncthreads();
  for (int warp = 0; warp < threadIdx.x / 32; ++warp) total += warps[warp];
  return total - x;
}

/// One pass over one row. A block has as many threads as there are digits, so where each digit
/// needs a thread, it gets the one with its own number.
template <class T, class Key, class Position> struct RadixSort {
  static constexpr int passes = sizeof(T), digits = 256, warps = 8, rounds = 8;
  static constexpr int tile = 32 * warps * rounds;

  Vector<T> x;
  Vector<i64> order;
  Key* keys;  // The passes write here and `second_keys` further on in turn.
  i64 second_keys;
  Position* positions;  // The passes write here and to `order` in turn, and the last to `order`.
  Position* counts;
  i64 length, part_length;
  int parts, pass;

  bool writes_order() const { return (passes - pass) % 2 == 1; }
  int digit_of(Key key) const { return int(key >> 8 * pass) & (digits - 1); }
  Position* counts_of(int digit) const { return counts + digit * (parts + 1); }
  i64 end_of(int part) const { return part == parts - 1 ? length : (part + 1) * part_length; }

  Key key_at(i64 i) const {
    return pass == 0 ? Key(radix_key(x[i])) : keys[(pass - 1) % 2 * second_keys + i];
  }

  Position position_at(i64 i) const {
    return pass == 0 ? Position(i) : writes_order() ? positions[i] : Position(order[i]);
  }

  void store(i64 i, Key key, Position position) const {
    if (pass < passes - 1) keys[pass % 2 * second_keys + i] = key;
    if (writes_order()) order[i] = position;
    else positions[i] = position;
  }

  void count(int part) const {
    __shared__ u32 histogram[digits];
    histogram[threadIdx.x] = 0;
    __syncthreads();
    for (i64 i = part * part_length + threadIdx.x; i < end_of(part); i += digits) {
      atomicAdd(&histogram[digit_of(key_at(i))], 1u);
    }
    __syncthreads();
    counts_of(threadIdx.x)[part] = histogram[threadIdx.x];
  }

  /// One warp runs this for each digit. The digit's total follows the counts of the parts.
  void add_up(int digit) const {
    Position* const of_parts = counts_of(digit);
    Position before = 0;
    for (int first = 0; first <= parts; first += 32) {
      const int part = first + threadIdx.x;
      const Position own = part < parts ? of_parts[part] : 0;
      const Position total = before + sum_up_to_lane(own);
      if (part <= parts) of_parts[part] = total - own;
      before = __shfl_sync(~0u, total, 31);
    }
  }

  /// Returns how many keys with this digit the warp has seen in earlier calls and in earlier lanes.
  static u32 rank_in_warp(u32* seen, int digit) {
    const u32 alike = __match_any_sync(~0u, digit);
    const u32 earlier = __popc(alike & ((1u << threadIdx.x % 32) - 1));
    const u32 before = seen[digit];
    __syncwarp();
    if (earlier == 0) seen[digit] = before + __popc(alike);
    __syncwarp();
    return before + earlier;
  }

  /// Each tile is first sorted in shared memory, so that neighbouring threads write neighbouring
  /// elements. A warp takes consecutive keys of the tile, 32 in each round, which keeps equal keys
  /// in order.
  void scatter(int part) const {
    __shared__ Key tile_keys[tile];
    __shared__ Position tile_positions[tile];
    __shared__ u32 slots[warps][digits];  // At first counts, and then where those keys start.
    __shared__ Position shifts[digits];   // From a slot in the tile to a place in the row.
    const int digit = threadIdx.x, warp = threadIdx.x / 32;
    const int own = warp * 32 * rounds + threadIdx.x % 32;
    const i64 end = end_of(part);
    Position next = sum_before_thread(counts_of(digit)[parts]) + counts_of(digit)[part];
#pragma unroll 1
    for (i64 first = part * part_length; first < end; first += tile) {
      const int size = end - first < tile ? int(end - first) : tile;
      Key key[rounds];
      u32 rank[rounds];
      // The padding of a short tile has the greatest digit, and so takes the last slots.
#pragma unroll
      for (int r = 0; r < rounds; ++r) key[r] = own + 32 * r < size ? key_at(first + own + 32 * r) : ~Key(0);
      for (int w = 0; w < warps; ++w) slots[w][digit] = 0;
      __syncthreads();
#pragma unroll
      for (int r = 0; r < rounds; ++r) rank[r] = rank_in_warp(slots[warp], digit_of(key[r]));
      __syncthreads();

      u32 total = 0;
      for (int w = 0; w < warps; ++w) total += slots[w][digit];
      u32 slot = sum_before_thread(total);
      shifts[digit] = next - slot;
      next += total;
      for (int w = 0; w < warps; ++w) {
        const u32 count = slots[w][digit];
        slots[w][digit] = slot;
        slot += count;
      }
      __syncthreads();

#pragma unroll
      for (int r = 0; r < rounds; ++r) {
        if (own + 32 * r >= size) break;
        const u32 to = slots[warp][digit_of(key[r])] + rank[r];
        tile_keys[to] = key[r];
        tile_positions[to] = position_at(first + own + 32 * r);
      }
      __syncthreads();
      for (int from = threadIdx.x; from < size; from += digits) {
        store(Position(shifts[digit_of(tile_keys[from])] + from), tile_keys[from], tile_positions[from]);
      }
    }
  }
};

// Device code for cumulative sums. `Threads` threads work together on each line, which has its
// elements `step` apart.

/// Every thread gets the total.
template <int Threads, class Wide, class In> Wide line_total(const In* in, i64 step, i64 length) {
  Wide total = Wide(-0.0);
  for (i64 i = thread_rank<Threads>(); i < length; i += Threads) total += to<Wide>(in[i * step]);
  if constexpr (Threads > 1) {
    total = reduce_across<Sum<Wide>, 1, Threads>(total);
    Wide* first = shared_scratch<Wide>();
    if (threadIdx.x == 0) *first = total;
    __syncthreads();
    total = *first;
  }
  return total;
}

template <int Threads, class Wide, class In, class Out>
void running_sum(const In* in, i64 in_step, Out* out, i64 out_step, i64 length, Wide before) {
  const Wide identity = Wide(-0.0);
  for (i64 first = 0; first < length; first += Threads) {
    const i64 i = first + thread_rank<Threads>();
    Wide x = i < length ? to<Wide>(in[i * in_step]) : identity;
    Wide total = x;
    if constexpr (Threads > 1) {
      const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
      for (int distance = 1; distance < 32; distance *= 2) {
        const Wide other = __shfl_up_sync(~0u, x, distance);
        if (lane >= distance) x += other;
      }
      Wide* warps = shared_scratch<Wide>();
      if (lane == 31) warps[warp] = x;
      __syncthreads();
      total = identity;
      for (int w = 0; w < Threads / 32; ++w) {
        if (w == warp) x += total;
        total += warps[w];
      }
    }
    if (i < length) out[i * out_step] = to<Out>(before + x);
    before += total;
  }
}

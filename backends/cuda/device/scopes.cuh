// Device code for cooperation between threads: barriers and reductions. `Threads`
// is the number of cooperating threads, which is 1 or a whole block of 256.

template <int Threads> void sync_threads() {
  if constexpr (Threads > 1) __syncthreads();
}

template <int Threads> int thread_rank() { return Threads > 1 ? threadIdx.x : 0; }

/// The thread's index, hidden from the compiler. It would otherwise compute the coordinates of every
/// stage before the loops around them, and run out of registers to hold those.
inline i32 unhoisted_thread() {
  i32 index;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(index));
  return index;
}

/// Shared scratch memory. The barrier makes each call wait until the previous use has finished.
template <class T> T* shared_scratch() {
  __shared__ u64 words[256];
  __syncthreads();
  return (T*)words;
}

// Monoids, as accumulators that take one value at a time.

template <class T, T (*Combine)(T, T)> struct Fold {
  T total;
  void take(T x) { total = Combine(total, x); }
  T value() const { return total; }
  static T combine(T a, T b) { return Combine(a, b); }
};

template <class T> using Sum = Fold<T, fn::add<T>>;
template <class T> using Max = Fold<T, fn::maximum<T>>;
template <class T> using Min = Fold<T, fn::minimum<T>>;

// `rest` omits the 1 that the largest term contributes, which would round small terms away.
template <class T> struct LogSumExp {
  T top, rest = 0;
  void take(T x) {
    const T small = x == top ? 1 : exp(-fabs(x - top));
    rest = x > top ? (rest + 1) * small : rest + small;
    top = x > top ? x : top;
  }
  T value() const { return top + log1p(rest); }
  static T combine(T a, T b) { return fn::logaddexp(a, b); }
};

/// Combines x across the threads whose indices differ only in the bits from Low up to High, always
/// in the same order. The first thread of each group gets the result.
template <class Monoid, int Low, int High, class T> T reduce_across(T x) {
#pragma unroll
  for (int bit = Low; bit < (High < 32 ? High : 32); bit *= 2) {
    x = Monoid::combine(x, __shfl_xor_sync(~0u, x, bit));
  }
  if constexpr (High > 32) {
    T* others = shared_scratch<T>();
    others[threadIdx.x] = x;
    __syncthreads();
    constexpr int step = Low > 32 ? Low : 32;
    if (threadIdx.x % High >= Low) return x;
    for (int k = step; k < High; k += step) x = Monoid::combine(x, others[threadIdx.x + k]);
  }
  return x;
}

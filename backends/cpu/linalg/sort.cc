// Every sort becomes an unstable sort of doubles or of 32-bit integers, which vector instructions
// compare fastest. The bits of a positive double, read as an integer, increase with its value, so a
// double can also stand for an integer of up to 62 bits.
#include "backends/cpu/linalg/sort.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <limits>
#include <span>

#include "backends/cpu/linalg/vqsort.h"
#include "backends/cpu/pool.h"
#include "core/array/scalar.h"
#include "weir/device.h"

namespace weir::cpu_backend {
namespace {

using Word = std::uint64_t;

constexpr int bits_in_a_double = 62;
constexpr Word least_double = Word{1} << 60;

double as_double(Word integer) { return std::bit_cast<double>(integer + least_double); }
Word as_word(double key) { return std::bit_cast<Word>(key) - least_double; }

template <class T>
struct Strided {
  explicit Strided(const backend::Matrix& row)
      : data(reinterpret_cast<T*>(row.data)), step(row.column_stride) {}
  T& operator[](std::int64_t i) const { return data[i * step]; }

  T* data;
  std::int64_t step;
};

/// A boolean is read as a byte, and a 16-bit float is compared as a float.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
template <class T>
using Compared = std::conditional_t<std::is_enum_v<T>, float, T>;

/// An unsigned integer that sorts as x does, and from which value_of() recovers any x but NaN and
/// -0.
template <class T>
auto order_key(T element) {
  using Key = std::conditional_t<sizeof(T) == 8, Word, std::uint32_t>;
  constexpr Key sign = Key{1} << (8 * sizeof(Key) - 1);
  const auto x = core::convert<Compared<T>>(element);
  if constexpr (std::is_integral_v<T>) {
    return static_cast<Key>(core::convert<Key>(x) ^ (std::is_signed_v<T> ? sign : 0));
  } else {
    const auto bits = std::bit_cast<Key>(x + 0);
    const Key negative = Key{0} - (bits >> (8 * sizeof(Key) - 1));
    return std::isnan(x) ? ~Key{0} : bits ^ (negative | sign);
  }
}

template <class T, class Key>
T value_of(Key key) {
  constexpr Key sign = Key{1} << (8 * sizeof(Key) - 1);
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(key ^ (std::is_signed_v<T> ? sign : 0));
  } else {
    return core::convert<T>(std::bit_cast<Compared<T>>((key & sign) != 0 ? key ^ sign : ~key));
  }
}

/// Moves the keys that are low to the front, without a branch, and returns their number.
template <class Key, class IsLow>
std::size_t partition(std::span<Key> keys, IsLow is_low) {
  std::size_t low = 0;
  for (Key& each : keys) {
    const bool moves = is_low(each);
    std::swap(each, keys[low]);
    low += moves ? 1 : 0;
  }
  return low;
}

/// Calls work(k) for each k below `count`, on the threads that are free.
template <class Work>
void share_pieces(int count, const Work& work) {
  std::atomic<int> next = 0;
  const auto take = [&] {
    for (int k = next++; k < count; k = next++) work(k);
  };
  run_on_workers(
      count, [](const void* context, int) { (*static_cast<decltype(&take)>(context))(); }, &take);
}

/// Halves a long row about the median of a sample until each thread has a piece to sort.
template <class Key>
void sort_on_threads(std::span<Key> keys) {
  constexpr std::size_t least_piece = 1 << 15;
  constexpr int most_pieces = 16;
  if (keys.size() < 2 * least_piece) return vqsort(keys);
  std::array<std::span<Key>, most_pieces> pieces{keys};
  int count = 1;
  for (;
       2 * count <= std::min(num_threads(), most_pieces) && keys.size() / count >= 2 * least_piece;
       count *= 2) {
    share_pieces(count, [&](int k) {
      const std::span<Key> piece = pieces[k];
      if (piece.empty()) return;
      std::array<Key, 511> sample{};
      for (std::size_t i = 0; i < sample.size(); ++i)
        sample[i] = piece[i * piece.size() / sample.size()];
      vqsort(sample);
      const std::size_t low =
          partition(piece, [median = sample[255]](Key each) { return each < median; });
      pieces[k] = piece.first(low);
      pieces[k + count] = piece.subspan(low);
    });
  }
  share_pieces(count, [&](int k) { vqsort(pieces[k]); });
}

/// Sorts integers whose bits are held in doubles. A range that is too wide is first cut in two.
void sort_words(std::span<double> words) {
  if (words.size() < 2) return;
  Word least = ~Word{0}, most = 0;
  for (const double& each : words) {
    least = std::min(least, std::bit_cast<Word>(each));
    most = std::max(most, std::bit_cast<Word>(each));
  }
  if ((most - least) >> bits_in_a_double != 0) {
    const Word middle = least + (most - least) / 2;
    const std::size_t low =
        partition(words, [&](double each) { return std::bit_cast<Word>(each) <= middle; });
    sort_words(words.first(low));
    return sort_words(words.subspan(low));
  }
  for (double& each : words) each = as_double(std::bit_cast<Word>(each) - least);
  sort_on_threads(words);
  for (double& each : words) each = std::bit_cast<double>(as_word(each) + least);
}

/// Zeros of both signs are equal, and so are all NaNs. This puts them back in their first order.
template <class T>
void restore_ties(Strided<const T> in, Strided<T> out, std::int64_t length) {
  const auto number = [](T x) { return core::convert<Compared<T>>(x); };
  std::int64_t zeros = 0, nans = length;
  for (std::int64_t i = 0; i < length; ++i) {
    zeros += number(in[i]) < 0 ? 1 : 0;
    nans -= std::isnan(number(in[i])) ? 1 : 0;
  }
  for (std::int64_t i = 0; i < length; ++i) {
    if (number(in[i]) == 0) out[zeros++] = in[i];
    if (std::isnan(number(in[i]))) out[nans++] = in[i];
  }
}

template <class T>
void sort_values(std::int64_t length, Strided<const T> in, Strided<T> out, std::byte* scratch) {
  using Key = std::conditional_t<sizeof(T) == 8, double, std::int32_t>;
  constexpr std::uint32_t sign = std::uint32_t{1} << 31;
  const bool is_direct = std::is_same_v<T, double> && out.step == 1;
  const std::span keys(
      reinterpret_cast<Key*>(is_direct ? reinterpret_cast<std::byte*>(out.data) : scratch), length);
  bool has_ties = false;
  for (std::int64_t i = 0; i < length; ++i) {
    if constexpr (!std::is_integral_v<T>) {
      const auto x = core::convert<Compared<T>>(in[i]);
      if (!(std::fabs(x) > 0)) has_ties |= x != 0 || std::signbit(x);
    }
    if constexpr (std::is_same_v<T, double>) {
      keys[i] = std::isnan(in[i]) ? std::numeric_limits<double>::infinity() : in[i];
    } else if constexpr (sizeof(T) == 8) {
      keys[i] = std::bit_cast<double>(order_key(in[i]));
    } else {
      keys[i] = static_cast<Key>(order_key(in[i]) ^ sign);
    }
  }
  if constexpr (sizeof(T) == 8 && std::is_integral_v<T>) {
    sort_words(keys);
  } else {
    sort_on_threads(keys);
  }
  for (std::int64_t i = 0; i < length && !is_direct; ++i) {
    if constexpr (std::is_same_v<T, double>) {
      out[i] = keys[i];
    } else if constexpr (sizeof(T) == 8) {
      out[i] = value_of<T>(std::bit_cast<Word>(keys[i]));
    } else {
      out[i] = value_of<T>(static_cast<std::uint32_t>(keys[i]) ^ sign);
    }
  }
  if constexpr (!std::is_integral_v<T>) {
    if (has_ties) restore_ties(in, out, length);
  }
}

/// Sorts entries that hold positions in ascending order. Each gets the leading bits of its key
/// above its position, which breaks ties stably. Where keys agree in those bits, the next ones
/// decide.
template <class T>
void sort_positions(Strided<const T> in, std::span<double> entries, int position_bits) {
  const Word positions = (Word{1} << position_bits) - 1;
  const auto position = [&](double entry) { return as_word(entry) & positions; };
  const auto key = [&](double entry) -> Word { return order_key(in[position(entry)]); };
  Word least = ~Word{0}, most = 0;
  for (const double entry : entries) {
    least = std::min(least, key(entry));
    most = std::max(most, key(entry));
  }
  if (least == most) return;
  const int dropped = std::max(
      static_cast<int>(std::bit_width(most - least)) + position_bits - bits_in_a_double, 0);
  for (double& entry : entries)
    entry = as_double((key(entry) - least) >> dropped << position_bits | position(entry));
  sort_on_threads(entries);
  for (std::size_t first = 0, end = 1; dropped > 0 && first < entries.size(); first = end++) {
    while (end < entries.size() && (as_word(entries[end]) ^ as_word(entries[first])) <= positions)
      ++end;
    if (end - first > 1) sort_positions(in, entries.subspan(first, end - first), position_bits);
  }
}

/// Each element's place is the number of elements that come before it. For a short row, counting
/// them is faster than a sort.
template <class T, class Place>
bool rank_if_short(std::int64_t length, Strided<const T> in, const Place& place) {
  constexpr std::int64_t longest = 12;
  if (length > longest) return false;
  decltype(order_key(T{})) keys[longest];
  for (std::int64_t i = 0; i < length; ++i) keys[i] = order_key(in[i]);
  for (std::int64_t i = 0; i < length; ++i) {
    std::int64_t rank = 0;
    for (std::int64_t j = 0; j < i; ++j) rank += keys[j] <= keys[i] ? 1 : 0;
    for (std::int64_t j = i + 1; j < length; ++j) rank += keys[j] < keys[i] ? 1 : 0;
    place(rank, i);
  }
  return true;
}

}  // namespace

void sort(std::int64_t length, backend::Matrix in, backend::Matrix out, std::byte* scratch) {
  core::with_element(in.dtype, [&]<class T>(T) {
    const Strided<const Stored<T>> from(in);
    const Strided<Stored<T>> to(out);
    if (!rank_if_short(length, from,
                       [&](std::int64_t rank, std::int64_t i) { to[rank] = from[i]; }))
      sort_values(length, from, to, scratch);
  });
}

void argsort(std::int64_t length, backend::Matrix in, backend::Matrix out, std::byte* scratch) {
  core::with_element(in.dtype, [&]<class T>(T) {
    const Strided<const Stored<T>> from(in);
    const Strided<std::int64_t> to(out);
    if (rank_if_short(length, from, [&](std::int64_t rank, std::int64_t i) { to[rank] = i; }))
      return;
    const std::span entries(reinterpret_cast<double*>(scratch), length);
    const auto position_bits = static_cast<int>(std::bit_width(static_cast<Word>(length)));
    for (std::int64_t i = 0; i < length; ++i) entries[i] = as_double(i);
    sort_positions(from, entries, position_bits);
    for (std::int64_t i = 0; i < length; ++i)
      to[i] = static_cast<std::int64_t>(as_word(entries[i]) & ((Word{1} << position_bits) - 1));
  });
}

}  // namespace weir::cpu_backend

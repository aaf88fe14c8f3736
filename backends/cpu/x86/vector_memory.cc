// Loads, stores and shuffles. No access touches memory outside its own elements' span. Elements
// that do not lie side by side move in the largest pieces that do, through a register's *quarters*
// of 16 bytes.
#include <algorithm>
#include <span>

#include "backends/cpu/x86/vector_encoder.h"

namespace weir::cpu_backend {
namespace {

constexpr int quarter_bytes = 16;

Xbyak::Ymm as_ymm(const Xbyak::Xmm& reg) { return Xbyak::Ymm(reg.getIdx()); }
Xbyak::Zmm as_zmm(const Xbyak::Xmm& reg) { return Xbyak::Zmm(reg.getIdx()); }

}  // namespace

void VectorEncoder::broadcast_scalar(Value scalar, const Xmm& to) {
  const bool is_in_integer_register = home(scalar).kind == Home::Kind::integer_register;
  if (is_in_integer_register) vmovq(xmm15, register_at(home(scalar)).cvt64());
  const Source from = is_in_integer_register ? Source(xmm15) : source(scalar);
  is_wide(scalar) ? vpbroadcastq(to, from) : vpbroadcastd(to, from);
}

// ---- Shuffles ----

VectorEncoder::WordSources VectorEncoder::words_of(
    int size, int count, absl::FunctionRef<std::int64_t(int)> lane) const {
  WordSources words{};
  words.fill(-1);
  for (int each = size / 4, w = 0; w < count * each; ++w) {
    if (const std::int64_t from = lane(w / each); from >= 0)
      words[w] = static_cast<int>(from) * each + w % each;
  }
  return words;
}

/// Gives `from` itself if its words are in place already. This may use xmm14, which `from` is not.
Xbyak::Xmm VectorEncoder::permuted(const Xmm& to, const Xmm& from, const WordSources& words) {
  bool is_in_place = true, stays_in_quarters = true, moves_pairs = !has_avx512();
  int pairs = 0;
  for (int w = 0; w < register_bytes() / 4; ++w) {
    if (words[w] < 0) continue;
    is_in_place &= words[w] == w;
    stays_in_quarters &= words[w] / 4 == w / 4;
    const int partner = words[w ^ 1];
    moves_pairs &= words[w] % 2 == w % 2 && (partner < 0 || partner == (words[w] ^ 1));
    pairs |= words[w] / 2 % 4 << w / 2 % 4 * 2;
  }
  if (is_in_place) return from;
  const auto indices = [&] { return vector_of(4, [&](int w) { return std::max(words[w], 0); }); };
  if (stays_in_quarters) {
    vpermilps(to, from, indices());
  } else if (moves_pairs) {
    vpermpd(as_ymm(to), from, static_cast<std::uint8_t>(pairs));
  } else {
    vmovaps(whole(xmm14), indices());
    has_avx512() ? vpermps(as_zmm(to), zmm14, from) : vpermps(as_ymm(to), ymm14, from);
  }
  return to;
}

void VectorEncoder::shuffle_lanes(const codegen::Instruction& shuffle, const Xmm& to) {
  const auto [a, b, unused] = shuffle.in;
  const int count = register_bytes() / 4;
  const WordSources words = words_of(static_cast<int>(size_of(shuffle.type)), shuffle.lanes,
                                     [&](int lane) { return function().entry(shuffle, lane); });
  WordSources from_a = words, from_b = words;
  std::uint8_t takes_b = 0;
  std::array<int, 2> halves{-1, -1};
  bool moves_halves = !has_avx512();
  for (int w = 0; w < count; ++w) {
    from_b[w] = words[w] < count ? -1 : words[w] - count;
    if (words[w] < 0) continue;
    if (words[w] >= count) {
      from_a[w] = -1;
      takes_b |= static_cast<std::uint8_t>(1 << w % 8);
    }
    int& half = halves[w / 4 % 2];
    moves_halves &= words[w] % 4 == w % 4 && (half < 0 || half == words[w] / 4);
    half = words[w] / 4;
  }
  if (moves_halves) {
    const auto chosen =
        static_cast<std::uint8_t>(std::max(halves[0], 0) | std::max(halves[1], 0) << 4);
    return vperm2f128(as_ymm(to), as_ymm(in_register(a, xmm15)), source(b), chosen);
  }
  if (takes_b != 0 && has_avx512()) {
    vmovaps(zmm14, vector_of(4, [&](int w) { return std::max(words[w], 0); }));
    vpermi2ps(zmm14, in_register(a, xmm15), source(b));
    return vmovaps(to, zmm14);
  }
  Xmm first = permuted(takes_b == 0 ? to : whole(xmm15), in_register(a, xmm15), from_a);
  if (takes_b == 0) return first == to ? void() : vmovaps(to, first);
  if (!has_register(b) && first.getIdx() == xmm15.getIdx()) {
    // Both scratch registers may be needed for the second operand.
    vmovaps(ptr[spare_slots()], first);
    const Xmm second = permuted(ymm15, in_register(b, xmm15), from_b);
    return vblendps(to, second, ptr[spare_slots()], static_cast<std::uint8_t>(~takes_b));
  }
  vblendps(to, first, permuted(ymm14, in_register(b, xmm15), from_b), takes_b);
}

// ---- Loads and stores ----

bool VectorEncoder::Elements::are_adjacent(int first, int lanes) const {
  if (first + lanes > count || (is_gathered && lanes > 1)) return false;
  for (int i = 1; i < lanes; ++i) {
    if (offsets[first + i] != offsets[first] + i) return false;
  }
  return true;
}

VectorEncoder::Elements VectorEncoder::elements_of(const codegen::Instruction& access) {
  Elements elements{address_of(access), static_cast<int>(size_of(access.stored)), access.lanes};
  for (int lane = 0; lane < access.lanes; ++lane)
    elements.offsets[lane] = function().entry(access, lane);
  elements.is_gathered = is_vector(access.in[1]);
  if (elements.is_gathered) vmovaps(ptr[spare_slots()], in_register(access.in[1], xmm15));
  return elements;
}

Xbyak::Address VectorEncoder::element(const Elements& elements, int lane) {
  if (!elements.is_gathered)
    return ptr[elements.start + static_cast<std::size_t>(elements.offsets[lane] * elements.size)];
  mov(rdx, qword[spare_slots() + sizeof(codegen::Word) * lane]);
  return ptr[elements.start + rdx * elements.size];
}

/// With AVX-512, calls `move` for each run of adjacent elements, with k1 set to its lanes. It does
/// nothing if there are too many runs, and returns whether it has done the work.
bool VectorEncoder::by_masks(const Elements& elements, int most_runs,
                             absl::FunctionRef<void(const Xbyak::Address&, bool)> move) {
  if (!has_avx512() || elements.is_gathered || elements.size < 4) return false;
  std::vector<std::pair<std::int64_t, std::uint32_t>>
      runs;  // Where lane 0 would be, and the lanes.
  for (int lane = 0; lane < elements.count; ++lane) {
    const std::int64_t shift = elements.offsets[lane] - lane;
    if (runs.empty() || runs.back().first != shift) runs.emplace_back(shift, 0);
    runs.back().second |= 1U << lane;
  }
  if (std::ssize(runs) > most_runs) return false;
  for (const auto& [shift, lanes] : runs) {
    mov(edx, lanes);
    kmovw(k1, edx);
    move(ptr[elements.start + static_cast<std::size_t>(shift * elements.size)], (lanes & 1) != 0);
  }
  return true;
}

void VectorEncoder::load_quarter(const Xmm& to, const Elements& elements, int first) {
  const int size = elements.size;
  const int end = std::min(first + quarter_bytes / size, elements.count);
  const auto is_first = [&](std::int64_t offset) { return offset == elements.offsets[first]; };
  if (size >= 4 && !elements.is_gathered && end - first > 1 &&
      std::all_of(&elements.offsets[first], &elements.offsets[first] + (end - first), is_first)) {
    return size == 8 ? vmovddup(to, element(elements, first))
                     : vbroadcastss(to, element(elements, first));
  }
  for (int lane = first, bytes = 0; lane < end; lane += bytes / size) {
    const int at = (lane - first) * size;
    for (bytes = quarter_bytes; at % bytes != 0 || !elements.are_adjacent(lane, bytes / size);)
      bytes /= 2;
    const Xbyak::Address from = element(elements, lane);
    if (at == 0 && bytes < 4) vxorps(to, to, to);
    switch (bytes) {
      case 16: vmovups(to, from); break;
      case 8: at == 0 ? vmovsd(to, from) : vmovhps(to, to, from); break;
      case 4:
        at == 0 ? vmovss(to, from) : vinsertps(to, to, from, static_cast<std::uint8_t>(4 * at));
        break;
      case 2: vpinsrw(to, to, from, static_cast<std::uint8_t>(at / 2)); break;
      default: vpinsrb(to, to, from, static_cast<std::uint8_t>(at));
    }
  }
}

/// Loads the elements into the first lanes of xmm15, as they are stored.
void VectorEncoder::assemble(const Elements& elements) {
  const auto load_run = [&](const Xbyak::Address& from, bool is_first) {
    const Xmm to = is_first ? zmm15 | k1 | T_z : zmm15 | k1;
    elements.size == 8 ? vmovupd(to, from) : vmovups(to, from);
  };
  if (by_masks(elements, elements.count > 2 ? 3 : 1, load_run)) return;
  load_quarter(xmm15, elements, 0);
  const int each = quarter_bytes / elements.size;
  for (int first = each; first < elements.count; first += each) {
    const bool is_whole = elements.are_adjacent(first, each);
    if (!is_whole) load_quarter(xmm14, elements, first);
    const Source from = is_whole ? Source(element(elements, first)) : Source(xmm14);
    const auto quarter = static_cast<std::uint8_t>(first / each);
    has_avx512() ? vinsertf32x4(zmm15, zmm15, from, quarter)
                 : vinsertf128(ymm15, ymm15, from, quarter);
  }
}

void VectorEncoder::load_lanes(const codegen::Instruction& load, const Xmm& to) {
  const Elements elements = elements_of(load);
  const int size = elements.size;
  const int capacity = register_bytes() / std::max(size, 4);
  const auto [least, most] = std::ranges::minmax(std::span(elements.offsets).first(elements.count));
  if (size >= 4 && !elements.is_gathered && least == most)
    return size == 8 ? vpbroadcastq(to, element(elements, 0))
                     : vpbroadcastd(to, element(elements, 0));
  if (size >= 4 && most - least < capacity && !elements.is_gathered &&
      !elements.are_adjacent(0, elements.count)) {
    // The elements are close together but out of order, so their span is loaded and permuted.
    Elements span{elements.start, size, static_cast<int>(most - least + 1)};
    for (int lane = 0; lane < span.count; ++lane) span.offsets[lane] = least + lane;
    span.count == capacity ? vmovups(whole(xmm15), element(span, 0)) : assemble(span);
    const auto lane_of = [&, first = least](int lane) { return elements.offsets[lane] - first; };
    permuted(to, whole(xmm15), words_of(size, elements.count, lane_of));
    return;
  }
  const bool is_whole = elements.are_adjacent(0, capacity);
  if (!is_whole) assemble(elements);
  const Source from =
      is_whole ? Source(element(elements, 0)) : Source(part_of(xmm15, capacity * size));
  switch (load.stored) {
    case i8: return vpmovsxbd(to, from);
    case u8: return vpmovzxbd(to, from);
    case f16: return vcvtph2ps(to, from);
    case bf16: vpmovzxwd(to, from); return vpslld(to, to, 16);
    default:
      if (is_whole || to.getIdx() != xmm15.getIdx()) vmovups(to, from);
  }
}

/// Packs 32-bit lanes into xmm15 as a narrow type. They are rounded to it already.
Xbyak::Xmm VectorEncoder::narrowed(const Xmm& from, DType stored) {
  const auto size = static_cast<int>(size_of(stored));
  const Xmm to = part_of(xmm15, register_bytes() / 4 * size);
  if (stored == f16) {
    vcvtps2ph(to, from, 0);
  } else if (has_avx512() && stored == bf16) {
    vpsrld(zmm15, from, 16);
    vpmovdw(to, zmm15);
  } else if (has_avx512()) {
    vpmovdb(to, from);
  } else {
    // Each half puts its four elements where they belong in the result, and clears the rest.
    const auto byte_for = [&](int at) {
      const int lane = at % quarter_bytes / size - at / quarter_bytes * 4;
      return lane < 0 || lane >= 4 ? 0x80 : 4 * lane + (stored == bf16 ? 2 + at % 2 : 0);
    };
    vpshufb(ymm15, from, vector_of(1, byte_for));
    vextractf128(xmm14, ymm15, 1);
    vorps(xmm15, xmm15, xmm14);
  }
  return to;
}

void VectorEncoder::store_quarter(const Xmm& from, const Elements& elements, int first) {
  const int size = elements.size;
  const int end = std::min(first + quarter_bytes / size, elements.count);
  for (int lane = first, bytes = 0; lane < end; lane += bytes / size) {
    const int at = (lane - first) * size;
    for (bytes = quarter_bytes; at % bytes != 0 || !elements.are_adjacent(lane, bytes / size);)
      bytes /= 2;
    const Xbyak::Address to = element(elements, lane);
    switch (bytes) {
      case 16: vmovups(to, from); break;
      case 8: at == 0 ? vmovsd(to, from) : vmovhps(to, from); break;
      case 4:
        at == 0 ? vmovss(to, from) : vextractps(to, from, static_cast<std::uint8_t>(at / 4));
        break;
      case 2: vpextrw(to, from, static_cast<std::uint8_t>(at / 2)); break;
      default: vpextrb(to, from, static_cast<std::uint8_t>(at));
    }
  }
}

void VectorEncoder::store_lanes(const codegen::Instruction& store) {
  Xmm from = in_register(store.in[2], xmm15);
  if (size_of(store.stored) < 4) from = narrowed(from, store.stored);
  const Elements elements = elements_of(store);
  const int size = elements.size;
  if (elements.are_adjacent(0, from.getBit() / 8 / size))
    return vmovups(element(elements, 0), from);
  const auto store_run = [&](const Xbyak::Address& to, bool /*is_first*/) {
    size == 8 ? vmovupd(to | k1, from) : vmovups(to | k1, from);
  };
  if (elements.count * size > quarter_bytes && by_masks(elements, 2, store_run)) return;
  const int each = quarter_bytes / size;
  for (int first = 0; first < elements.count; first += each) {
    const auto quarter = static_cast<std::uint8_t>(first / each);
    const bool is_at_hand = first == 0 && from.getIdx() < 16;
    if (!is_at_hand)
      has_avx512() ? vextractf32x4(xmm14, as_zmm(from), quarter)
                   : vextractf128(xmm14, as_ymm(from), quarter);
    store_quarter(is_at_hand ? part_of(from, quarter_bytes) : xmm14, elements, first);
  }
}

}  // namespace weir::cpu_backend

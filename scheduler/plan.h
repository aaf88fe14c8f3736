// A plan: a tree of steps over buffers whose addresses are all known. It fixes the order of the
// work and every use of memory, so a backend only has to generate and run the code.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/base/pooled.h"
#include "core/graph/decomposition.h"
#include "core/graph/graph.h"
#include "core/graph/ranks.h"
#include "scheduler/cost/strategies.h"
#include "scheduler/kernel.h"

namespace weir::scheduler {

/// Whether a call may overwrite an input. Only a `donated` one may be. The last three were also
/// moved in by the caller, and name the reason why they cannot be reused.
enum class Ownership : std::uint8_t { kept, donated, shared, borrowed, view };

/// Where an input is, as a GPU sees it.
enum class Home : std::uint8_t {
  device,
  scalar,  ///< The value is passed as a kernel argument.
  host,
};

struct Input {
  core::Layout layout;
  Ownership ownership = Ownership::kept;
  std::size_t bytes = 0;  ///< The size of its allocation, if it is donated.
  Home home = Home::device;
  bool aligned = true;  ///< It starts at a multiple of 16 bytes, as a GPU's wide loads need.
};

struct Output {
  static constexpr int no_input = -1;
  static constexpr int some_inputs = -2;

  /// Set if the caller supplies the memory.
  std::optional<core::Strides> strides{};

  /// The input that is exactly that memory, or some_inputs for any other overlap.
  int overlaps = no_input;

  /// The result is combined into that memory, which holds the monoid's accumulator type.
  std::optional<core::Monoid> monoid{};

  /// The result is a carry, which may use a double buffer if it cannot be updated in place.
  bool may_alternate = false;

  bool aligned = true;
};

/// How a graph's inputs and results lie in memory.
struct Signature {
  core::Pooled<std::vector<Input>> inputs;
  core::Pooled<std::vector<Output>> outputs;
};

enum class Role : std::uint8_t { input, result, temporary, scratch };

struct Buffer {
  Role role;
  core::Type type;
  core::NodeId origin = -1;

  /// The buffer's lifetime: the step that first writes it, and the step that last uses it.
  int first = -1;
  int last = -1;

  /// The buffer whose memory this one uses: itself, or one that takes over from it in place.
  BufferId storage = -1;

  /// The offset in the arena, if the buffer is its own storage and is neither an input nor a
  /// result.
  std::size_t offset = 0;

  /// The buffer holds a concatenation, so no single store writes all of it.
  bool in_parts = false;

  bool is_external() const { return role == Role::input || role == Role::result; }
};

struct MatmulCall {
  Shape shape;  ///< The shape of the result.
  std::int64_t depth;
  Ref a, b, out;
  BufferId scratch;
  core::Matmul op;
};

struct CumsumCall {
  Shape shape;
  core::Cumsum op;
  Ref in, out;

  /// On a GPU, each line may be cut into segments, whose totals go to the scratch.
  std::int64_t segments = 1;
  BufferId scratch = -1;
};

struct LibraryCall {
  /// A matrix of up to this many rows needs no scratch to be factorised in blocks.
  static constexpr std::int64_t unblocked = 16;

  /// The most small matrices that the CPU decomposes side by side.
  static constexpr int lanes = 8;

  Shape shape;  ///< The shape of the result. That of a decomposition is dense along its last axis.
  Shape operand;  ///< The shape of the first operand.
  core::Library op;
  std::vector<Ref> in;
  Ref out;
  BufferId scratch;

  Shape batch() const;
  core::Decomposition decomposition() const { return {op, operand, in.size()}; }
  bool uses(core::Decomposition::Method method) const {
    return op.decomposes() && decomposition().method() == method;
  }

  /// The bytes of scratch on the CPU. A routine that is faster with more takes up to `limit`.
  std::size_t workspace(std::size_t limit) const;
};

/// A Fourier transform of each *line* of an array, which runs along the transform's axis.
struct FftCall {
  /// The CPU transforms lines side by side, in vectors of this many bytes.
  static constexpr std::int64_t lane_bytes = 64;

  /// A longer line is always transformed as a matrix.
  static constexpr std::int64_t longest_whole_line = 4096;

  Shape shape;  ///< The shape of the operand.
  core::Fft op;
  std::vector<Ref> in;   ///< A real array, or the two parts of a complex one.
  std::vector<Ref> out;  ///< Likewise.
  BufferId scratch;

  bool is_real() const { return in.size() + out.size() < 4; }
  std::int64_t lines() const { return shape.elements() / shape[op.axis]; }

  /// The length of the complex transform, which for a real line is half of its own.
  std::int64_t complex_length() const;

  /// The CPU treats a long line as a matrix with this many rows, whose columns and then rows it
  /// transforms side by side. It is 1 if whole lines are transformed side by side.
  std::int64_t rows() const;

  /// The bytes of scratch on the CPU.
  std::size_t workspace() const;
};

/// A call of the host program's code. Its operands and its result are dense.
struct HostStep {
  Shape shape;  ///< The shape of the result.
  std::shared_ptr<const core::HostRoutine> routine;
  std::vector<Ref> in;
  std::vector<core::Type> types;  ///< The types of the operands.
  Ref out;
  BufferId scratch;
};

struct Block;

/// Runs a block once for each tile, on windows of the enclosing block's buffers.
struct LoopStep {
  struct Binding {
    Ref ref;
    Shape shape;
    core::Tiling::Port port;
    std::int64_t bytes_per_unit = 0;  ///< How far the window moves for each unit.

    /// The input that a result shares its memory with. For a carry that is its own input, unless
    /// the carries exchange their buffers after each step, which they do only on the CPU.
    int overwrites = Output::no_input;

    /// The second buffer of a carry that is read from one buffer and written to another.
    BufferId double_buffer = -1;
  };

  std::shared_ptr<const core::Tiling> tiling;
  std::vector<Binding> inputs;
  std::vector<Binding> results;

  /// The body, and then the body of a shorter last tile if there is one.
  std::vector<Block> bodies;

  /// Each worker has an equal part of the scratch buffer as its arena. The queue comes after them.
  int workers = 1;
  BufferId scratch = -1;

  /// Partial results are committed in tile order. A worker whose tile ends early leaves its results
  /// in this queue, and starts the next tile without waiting.
  struct Queue {
    static constexpr int max_slots = 64;

    int slots = 0;
    std::size_t slot_bytes = 0;

    std::size_t bytes() const { return slots * slot_bytes; }
  };
  Queue queue{};

  /// Whether some carry is in another buffer after a step than it was before.
  bool moves_carries() const;

  std::int64_t tiles() const { return (tiling->units + tiling->tile - 1) / tiling->tile; }
};

struct Step {
  std::variant<Kernel, MatmulCall, CumsumCall, LibraryCall, FftCall, HostStep, LoopStep> action;
  core::NodeId origin = -1;
  std::vector<BufferId> reads{};
  std::vector<BufferId> writes{};

  /// If the step is to run as scalar code, the number of operations that it unrolls to. Otherwise
  /// 0.
  std::size_t scalar_size = 0;
};

/// A sequence of steps. Its buffers are its inputs, then its results, then the rest.
struct Block {
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  int input_count = 0;
  int result_count = 0;

  /// The number of steps at the end that commit results which were staged in temporaries. In a loop
  /// they run in tile order, which makes sums independent of the number of workers.
  int commit_count = 0;

  /// For each result, the donated input whose memory it takes, or -1.
  std::vector<int> donors{};

  /// The results that go to double buffers.
  std::vector<int> alternating{};

  std::size_t arena_bytes = 0;

  BufferId result(int index) const { return input_count + index; }
};

/// Something that the scheduler could not do, for the report. The nodes are given by their origins.
struct Note {
  enum class Kind : std::uint8_t {
    needed_whole,  ///< `subject` is materialised, since `cause` cannot read it a tile at a time.
    costly,        ///< `subject` is materialised, since recomputing it for `cause` would be slower.
    compared,      ///< `subject` is materialised, since `cause` compares it with its own extreme.
    feeds_back,    ///< A further stage over the same tiles follows the reduction `subject`.
    couples,       ///< A Scan is not tiled, since the reduction `subject` feeds back into it.
    crosses,       ///< A Scan is not tiled, since `subject` works across that axis.
  };
  Kind kind;
  core::NodeId subject;
  core::NodeId cause;
  std::int64_t units;  ///< The size of the axis that the scheduler tried to split.
  int axis = -1;       ///< That axis of a materialised `subject`.

  bool explains_a_stored_value() const {
    return kind == Kind::needed_whole || kind == Kind::costly || kind == Kind::compared;
  }
  bool explains_a_loop() const { return kind == Kind::couples || kind == Kind::crosses; }

  friend bool operator==(const Note&, const Note&) = default;
};

/// The checkpoints of a loop whose gradient keeps `slots` snapshots in place of a full tape.
struct Checkpoints {
  core::NodeId loop;
  core::Steps steps;
  std::int64_t slots;
  double repeated;  ///< The number of forward steps that are repeated.

  friend bool operator==(const Checkpoints& a, const Checkpoints& b) {
    return a.loop == b.loop && a.slots == b.slots;
  }
};

struct Attempt {
  Strategy strategy;
  bool checkpointed;
  std::size_t peak_bytes;
  double recomputation;
  bool allowed;  ///< It is within max_recomputation.
};

/// What must be equal in the plans of ranks that run a program together.
struct CommunicationSchedule {
  static constexpr std::int64_t whole_tape = std::numeric_limits<std::int64_t>::max();

  std::shared_ptr<core::Ranks> ranks;
  std::string script;  ///< The messages in order, and the loops around them.

  /// The number of snapshots for each tape whose steps send messages. All ranks must repeat the
  /// same steps, so they must keep the same number.
  std::vector<std::int64_t> slots;
};

struct Plan {
  Block main;
  std::vector<Note> notes{};
  std::vector<Checkpoints> checkpoints{};
  double recomputation = 1;
  Strategy strategy{};

  /// The estimated time on the target's cores, by which candidates are compared, and that on the
  /// threads that the call has.
  double nominal_seconds = 0;
  double seconds = 0;

  std::optional<CommunicationSchedule> communication{};

  bool gpu = false;

  /// The bytes of the results that the call must allocate. On the CPU, scalars take no memory.
  std::size_t result_bytes = 0;

  /// Every candidate that was tried, with one worker. If the plan fits, it comes from the last.
  std::vector<Attempt> attempts{};

  /// If this is false, the plan is the smallest that the scheduler found.
  bool fits = true;

  /// With this much memory or more, the scheduler would choose another plan.
  std::size_t best_below = std::numeric_limits<std::size_t>::max();

  std::size_t peak_bytes() const { return result_bytes + main.arena_bytes; }
};

/// A piece of an arena, and the steps during which it is in use.
struct Span {
  BufferId buffer;
  int first;
  int last;
  std::size_t offset;
  std::size_t bytes;
};

std::vector<Span> arena_spans(const Block& block);

/// The bytes of the arena that are in use during each step.
std::vector<std::size_t> arena_use(const Block& block);

/// The spans that the commits read. In the body of a loop, they hold the tile's partial results.
std::vector<Span> staged_spans(const Block& block);

/// The number of kernels and library calls. Those in a loop count once.
std::size_t kernel_count(const Block& block);

/// Whether a call allocates this result. On the CPU, a scalar is held in its handle.
bool takes_new_memory(const Block& block, const Signature& signature, int result, bool gpu);

}  // namespace weir::scheduler

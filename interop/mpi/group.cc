// The operations of mpi::Group. A sum over ranks is its own transpose, and the transpose of an
// exchange is the exchange in the opposite direction. All other derivatives are built from those
// two.
#include <algorithm>
#include <atomic>
#include <utility>

#include "core/base/caller.h"
#include "core/graph/host_routine.h"
#include "interop/mpi/channel.h"
#include "interop/mpi/node.h"
#include "ops/complex/parts.h"
#include "ops/trace/builders.h"
#include "ops/trace/call.h"
#include "weir/custom.h"
#include "weir/elementwise.h"
#include "weir/mpi.h"

namespace weir::mpi {
namespace {

using core::HostArray;
using core::HostRoutine;
using core::Monoid;

/// A channel, with a unique number that keeps its programs apart from others in the plan cache.
struct Link {
  std::shared_ptr<Channel> channel;
  std::uint64_t number;
};

HostRoutine message(const Link& link, const std::string& kind, const std::string& detail,
                    HostRoutine::Function function, std::function<HostRoutine()> transposed) {
  return {.name = kind + " over ranks",
          .function = std::move(function),
          .key = core::cat("ranks ", link.number, kind, detail),
          .message = core::Message{link.channel, kind, true, std::move(transposed)}};
}

HostRoutine reduction(const Link& link, Monoid monoid) {
  const auto run = [=](std::span<const HostArray> in, std::byte* out, std::span<std::byte>) {
    std::copy_n(in[0].data, in[0].type->bytes(), out);
    link.channel->reduce(monoid, in[0].type->dtype, {out, in[0].type->bytes()});
  };
  std::function<HostRoutine()> transposed;
  if (monoid == Monoid::sum) transposed = [=] { return reduction(link, monoid); };
  return message(link, std::string(name_of(monoid)), "", run, transposed);
}

/// `route` is the shift distance, or 0 for a plain exchange. It names the message, because it is
/// the same on every rank while `to` and `from` are not.
HostRoutine swap(const Link& link, int to, int from, int route) {
  const auto run = [=](std::span<const HostArray> in, std::byte* out, std::span<std::byte>) {
    link.channel->exchange({in[0].data, in[0].type->bytes()}, to, {out, in[0].type->bytes()}, from);
  };
  return message(link, route == 0 ? "exchange" : core::cat("shift by ", route),
                 core::cat(' ', to, ' ', from), run, [=] { return swap(link, from, to, -route); });
}

Array sent(HostRoutine routine, const Array& x) {
  return ops::emit(core::Host{std::make_shared<const HostRoutine>(std::move(routine))}, {x},
                   ops::type_of(x));
}

/// Elements are widened to 64 bits before they are sent.
Array reduced(const Link& link, Monoid monoid, const Array& x) {
  if (is_complex(x.dtype()) && monoid != Monoid::sum) ops::refuse_complex(x.dtype());
  const DType wide = accumulator_type(Monoid::sum, x.dtype());
  const Array result = sent(reduction(link, monoid), ops::cast(x, wide));
  return is_inexact(wide) || is_exact(monoid) ? ops::cast(result, x.dtype()) : result;
}

/// The maximum or minimum over ranks. Ranks that tie share the derivative equally.
Array extreme(const Link& link, Monoid monoid, const Array& x) {
  const auto plain = [&](const Array& own) { return reduced(link, monoid, own); };
  const auto with_tangent = [&](const Array& own, const Array& tangent) {
    const Array y = extreme(link, monoid, own);
    const Array ties = own == y;
    const Array count = ops::cast(reduced(link, Monoid::sum, ties), own.dtype());
    return std::pair(y, reduced(link, Monoid::sum, where(ties, tangent, 0)) / maximum(count, 1));
  };
  return is_inexact(x.dtype()) ? custom_jvp(plain, with_tangent)(x) : plain(x);
}

}  // namespace

struct Group::State : Link {
  explicit State(Link link) : Link(std::move(link)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { channel->close(); }
};

Group::Group(MPI_Comm communicator, const GroupOptions& options, Site site) {
  static std::atomic<std::uint64_t> count = 0;
  const core::CallerScope scope("Group", site);
  state_ = std::make_shared<const State>(Link{std::make_shared<Channel>(communicator), ++count});
  if (options.share_node) share_node(communicator);
}

int Group::rank() const { return state_->channel->rank(); }
int Group::size() const { return state_->channel->size(); }

Array Group::sum(const Operand& x) const {
  return ops::call("sum over ranks", x, [&] { return reduced(*state_, Monoid::sum, *x); });
}

Array Group::mean(const Operand& x) const {
  return ops::call("mean over ranks", x, [&] { return sum(*x) / static_cast<double>(size()); });
}

Array Group::max(const Operand& x) const {
  return ops::call("max over ranks", x, [&] { return extreme(*state_, Monoid::max, *x); });
}

Array Group::min(const Operand& x) const {
  return ops::call("min over ranks", x, [&] { return extreme(*state_, Monoid::min, *x); });
}

Array Group::logsumexp(const Operand& x) const {
  return ops::call("logsumexp over ranks", x, [&] {
    const Array largest = max(stop_gradient(*x * 1.0));
    const Array offset = where(isfinite(largest), largest, 0);
    return offset + log(sum(exp(*x - offset)));
  });
}

/// This is differentiated as the mean over the ranks. That mean equals x, so computing its value
/// needs no message.
Array Group::common(const Operand& x) const {
  const auto with_tangent = [&](const Array& own, const Array& tangent) {
    return std::pair(common(own), mean(tangent));
  };
  if (!is_inexact(x->dtype())) return *x;
  return custom_jvp([](const Array& own) { return own; }, with_tangent, x.site())(*x);
}

Array Group::exchange(const Operand& x, int to, int from) const {
  return ops::call("exchange", x, [&] {
    const auto partner = [&](int other) {
      if (other == MPI_PROC_NULL) return nobody;
      if (other < nobody || other >= size())
        core::fail<ValueError>("there is no rank ", other, " among ", size(), ".");
      return other;
    };
    return sent(swap(*state_, partner(to), partner(from), 0), *x);
  });
}

Array Group::shift(const Operand& x, int by) const {
  const auto around = [&](int offset) { return (rank() + offset + size()) % size(); };
  return ops::call("shift", x, [&] {
    return sent(swap(*state_, around(by % size()), around(-(by % size())), by % size()), *x);
  });
}

Array Group::shift(const Operand& x, int by, const Operand& edge) const {
  const int reach = std::clamp(by, -size(), size());
  const auto along = [&](int other) { return other >= 0 && other < size() ? other : nobody; };
  return ops::call({"shift", x.site(), {&x, &edge}}, [&] {
    const int from = along(rank() - reach);
    const Array theirs = sent(swap(*state_, along(rank() + reach), from, reach), *x);
    return where(from == nobody, *edge, theirs);
  });
}

}  // namespace weir::mpi

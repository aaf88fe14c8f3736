// List scheduling: of the steps that are ready, run the one that adds the least to what is live.
#include <algorithm>
#include <cstdint>
#include <limits>
#include <set>

#include "scheduler/passes.h"

namespace weir::scheduler {
namespace {

/// Looking at only this many ready steps keeps the pass linear.
constexpr int lookahead = 32;

class Orderer {
 public:
  Orderer(Block& block, const Signature& signature)
      : block_(block),
        signature_(signature),
        count_(static_cast<int>(block.steps.size()) - block.commit_count),
        waiting_(count_),
        successors_(count_),
        readers_left_(block.buffers.size()),
        written_(block.buffers.size()) {
    std::vector<int> writer(block.buffers.size(), -1);
    for (int s = 0; s < std::ssize(block.steps); ++s) {
      Step& step = block.steps[s];
      std::sort(step.reads.begin(), step.reads.end());
      step.reads.erase(std::unique(step.reads.begin(), step.reads.end()), step.reads.end());
      for (const BufferId buffer : step.reads) ++readers_left_[buffer];
      if (s >= count_) continue;
      for (const auto* buffers : {&step.reads, &step.writes}) {
        for (const BufferId buffer : *buffers) {
          if (writer[buffer] < 0) continue;
          successors_[writer[buffer]].push_back(s);
          ++waiting_[s];
        }
      }
      for (const BufferId buffer : step.writes) writer[buffer] = s;
      if (waiting_[s] == 0) ready_.insert(s);
    }
  }

  void run() {
    std::vector<Step> ordered;
    ordered.reserve(block_.steps.size());
    while (!ready_.empty()) {
      const int s = cheapest();
      ready_.erase(s);
      for (const BufferId buffer : block_.steps[s].reads) --readers_left_[buffer];
      for (const BufferId buffer : block_.steps[s].writes) written_[buffer] = true;
      for (const int next : successors_[s]) {
        if (--waiting_[next] == 0) ready_.insert(next);
      }
      ordered.push_back(std::move(block_.steps[s]));
    }
    std::move(block_.steps.begin() + count_, block_.steps.end(), std::back_inserter(ordered));
    block_.steps = std::move(ordered);
  }

 private:
  int cheapest() const {
    int best = -1;
    double least = std::numeric_limits<double>::infinity();
    int looked = 0;
    for (auto s = ready_.begin(); s != ready_.end() && looked++ < lookahead; ++s) {
      if (const double bytes = growth(block_.steps[*s]); bytes < least) {
        best = *s;
        least = bytes;
      }
    }
    return best;
  }

  /// Whether a result goes where an input is that other steps have yet to read. It would then need
  /// memory of its own, and a copy.
  bool overwrites_early(const Step& step, BufferId id) const {
    if (block_.buffers[id].role != Role::result) return false;
    const int input = signature_.outputs[id - block_.input_count].overlaps;
    return input >= 0 && readers_left_[input] > std::ranges::count(step.reads, input);
  }

  double growth(const Step& step) const {
    double bytes = 0;
    for (const BufferId id : step.writes) {
      const Buffer& buffer = block_.buffers[id];
      if (!written_[id] && buffer.role != Role::scratch) {
        bytes += static_cast<double>(buffer.type.bytes()) * (overwrites_early(step, id) ? 1e6 : 1);
      }
    }
    for (const BufferId id : step.reads) {
      const Buffer& buffer = block_.buffers[id];
      if (readers_left_[id] == 1 && buffer.role == Role::temporary) {
        bytes -= static_cast<double>(buffer.type.bytes());
      }
    }
    return bytes;
  }

  Block& block_;
  const Signature& signature_;
  int count_;  // The steps that may move, which are all but the commits.
  std::vector<int> waiting_;
  std::vector<std::vector<int>> successors_;
  std::vector<int> readers_left_;
  std::vector<bool> written_;
  std::set<int> ready_;
};

}  // namespace

void order(Block& block, const Signature& signature) {
  Orderer(block, signature).run();
  for (int s = 0; s < std::ssize(block.steps); ++s) {
    for (const BufferId id : block.steps[s].reads) block.buffers[id].last = s;
    for (const BufferId id : block.steps[s].writes) {
      Buffer& buffer = block.buffers[id];
      if (buffer.first < 0) buffer.first = s;
      buffer.last = s;
    }
  }
}

}  // namespace weir::scheduler
